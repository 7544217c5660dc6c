"""Lets one process of a run have the GPU to itself, while the others stop their workers."""

import fcntl
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .pool import WorkerPool

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 5  # with the tests of other processes, before a case tries to fit beside them


class Postponed(Exception):
    """The test at hand needs the card to itself, and can wait for that."""


class Card:
    """Whoever has workers shares the lock `use`. Whoever wants the card holds the `gate` shut."""

    def __init__(self, folder: Path, pool: WorkerPool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.pool, self.may_postpone = pool, False
        self.gate, self.use, self.room, self.work = (
            (folder / name).open("a+") for name in ("gate", "use", "room", "work")
        )

    def share(self) -> None:
        """Call before each test."""
        try:
            fcntl.flock(self.gate, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            self.leave()
            fcntl.flock(self.gate, fcntl.LOCK_SH)
        fcntl.flock(self.use, fcntl.LOCK_SH)
        fcntl.flock(self.gate, fcntl.LOCK_UN)

    def make_room(self, fits: Callable[[], bool]) -> None:
        """Try again once the others have had a moment to leave, and then once they all have."""
        if self.may_postpone:
            self.pool.finish()  # a worker keeps what it got before it ran out
            raise Postponed
        for patience in (PATIENCE_SECONDS, math.inf):
            with self.to_itself(patience) as is_alone:
                if fits() or is_alone:
                    return

    @contextmanager
    def to_itself(self, patience: float) -> Iterator[bool]:
        """Says whether all others have left. Those that have are idle, so waiting is dear."""
        self.leave()
        fcntl.flock(self.gate, fcntl.LOCK_EX)
        if not (is_alone := self.outlasts_the_others(patience)):
            fcntl.flock(self.use, fcntl.LOCK_SH)
        try:
            yield is_alone
        finally:
            self.pool.close()  # the worker now holds all that the case needed
            fcntl.flock(self.use, fcntl.LOCK_SH)
            fcntl.flock(self.gate, fcntl.LOCK_UN)

    def outlasts_the_others(self, patience: float) -> bool:
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(self.use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(POLL_SECONDS)
        return False

    @contextmanager
    def with_room(self) -> Iterator[None]:
        """For one large case at a time, beside the small ones of other processes."""
        fcntl.flock(self.room, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self.room, fcntl.LOCK_UN)

    def begin_work(self) -> None:
        fcntl.flock(self.work, fcntl.LOCK_SH)

    def end_work(self) -> None:
        """Only what this process has postponed is left."""
        fcntl.flock(self.work, fcntl.LOCK_UN)

    def wait_for_all_work(self) -> None:
        """Taking the card any sooner would have the others start their workers again and again."""
        self.leave()
        fcntl.flock(self.work, fcntl.LOCK_EX)
        fcntl.flock(self.work, fcntl.LOCK_UN)

    def leave(self) -> None:
        self.pool.finish()
        fcntl.flock(self.room, fcntl.LOCK_UN)  # whoever waits for it is using the card
        fcntl.flock(self.use, fcntl.LOCK_UN)

    def close(self) -> None:
        self.pool.close()
        for lock in (self.gate, self.use, self.room, self.work):
            lock.close()
