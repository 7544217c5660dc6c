"""How far the runs of an upgrade have come, and how long they will take."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import typer

from ...records.folder import RESULTS_FILE, FolderError, read_description

LOG_SECONDS = 15  # between lines, where they cannot replace one another


def in_words(seconds: float) -> str:
    return f"{max(5, 5 * round(seconds / 5))} s" if seconds < 90 else f"{round(seconds / 60)} min"


def time_left(now: float | None, later: Sequence[float | None]) -> str:
    """Of the run at hand, and of those after it. None is not known yet."""
    if not (known := [seconds for seconds in (now, *later) if seconds is not None]):
        return ""
    return f", {'about' if len(known) > len(later) else 'at least'} {in_words(sum(known))} left"


@dataclass
class Progress:
    """A run takes about as long as the same kind of run on the other side."""

    kinds: list[str]  # of all runs, in order
    durations: dict[str, float] = field(default_factory=dict)
    number: int = 0

    def begin(self, title: str, folder: Path) -> None:
        self.title, self.folder, self.number = title, folder, self.number + 1
        self.began, self.shown = time.monotonic(), -float("inf")
        self.planned = self.done = self.offset = 0
        self.first_done: tuple[float, int] | None = None

    def count(self) -> None:
        with suppress(FolderError, OSError):
            self.planned = self.planned or len(read_description(self.folder)["planned"])
            with (self.folder / RESULTS_FILE).open("rb") as results:
                results.seek(self.offset)
                self.done += results.read().count(b"\n")
                self.offset = results.tell()

    def rest_of_this_run(self, now: float) -> float | None:
        if self.done and not self.first_done:
            self.first_done = now, self.done
        if self.first_done and self.done > self.first_done[1]:
            since, count = self.first_done
            return (now - since) / (self.done - count) * max(self.planned - self.done, 0)
        usual = self.durations.get(self.kinds[self.number - 1])
        return usual and max(usual - (now - self.began), 0)

    def show(self) -> None:
        self.count()
        now, is_live = time.monotonic(), sys.stderr.isatty()
        rest, guesses = self.rest_of_this_run(now), dict(self.durations)
        if rest is not None:
            guesses.setdefault(self.kinds[self.number - 1], now - self.began + rest)
        left = time_left(rest, [guesses.get(kind) for kind in self.kinds[self.number :]])
        state = f"{self.done:,} of {self.planned:,} tests" if self.planned else "starting"
        if is_live or now > self.shown + LOG_SECONDS:
            self.write(f"{state}{left}", is_last=not is_live)
            self.shown = now

    def end(self) -> None:
        self.count()
        seconds = self.durations[self.kinds[self.number - 1]] = time.monotonic() - self.began
        self.write(f"{self.done:,} of {self.planned:,} tests, in {seconds:,.0f} s", is_last=True)

    def write(self, state: str, is_last: bool) -> None:
        erase = "\r\x1b[K" * sys.stderr.isatty()
        line = f"{erase}[{self.number}/{len(self.kinds)}] {self.title}: {state}"
        typer.echo(line, nl=is_last, err=True)
