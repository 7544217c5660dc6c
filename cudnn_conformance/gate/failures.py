"""The ways in which a record failed, each of which is compared by itself."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..results.records import SOUND, Verdict
from .keys import Key
from .schema import Attempt, Brief, Card, Details

REASON_CHARACTERS = 300


class Failure(Struct, kw_only=True, gc=False):
    """One way in which a test failed. Each engine of a sweep has its own."""

    kind: str  # the verdict of the attempts that failed
    engine: str | None = None
    status: str | None
    reason: str
    known: str | None
    rerun: str
    is_swept: bool = False
    share: float  # of its bound, for the largest error
    failures: int
    cards: tuple[Card, ...]
    steady_cards: frozenset[Card | None] = frozenset()  # where every attempt failed

    @property
    def signature(self) -> tuple[str, str | None, str | None]:
        """Whether an error's engine was heard is chance, unless a sweep ran it by name."""
        if self.is_swept or self.kind == Verdict.MISMATCH:
            return self.kind, self.engine, self.status
        return (
            self.kind,
            None,
            self.status or (self.wording if self.kind == Verdict.ERROR else None),
        )

    @property
    def wording(self) -> str:
        return re.sub(r"^\w+: |\[.*\]|\(.*\)|0x\w+|\d+", "", self.reason).strip()

    @property
    def cause(self) -> str:
        is_told = self.engine or self.status or self.kind == Verdict.MISMATCH
        engine = self.engine and self.engine.replace(":", " engine ", 1)
        return ", ".join(
            filter(None, [self.kind, self.status, engine, None if is_told else self.wording])
        )

    def join(self, other: "Failure") -> None:
        self.failures += other.failures
        self.share = max(self.share, other.share)
        self.cards = tuple(dict.fromkeys(self.cards + other.cards))
        self.steady_cards |= other.steady_cards
        self.known = other.known and self.known


def failures_of(key: Key, brief: Brief, details: Details) -> Iterator[Failure]:
    failed = [attempt for attempt in details.history if attempt.verdict not in SOUND]
    kind = failed[0].verdict if failed and brief.verdict is Verdict.INTERMITTENT else brief.verdict
    whole = Failure(
        kind=str(kind),
        status=details.status,
        reason=first_line(details.reason) + f" (after {details.culprit})" * bool(details.culprit),
        known=brief.known,
        rerun=details.rerun or plain_rerun(key),
        share=largest(brief.share_of_bound.values()),
        failures=max(brief.failures, 1),
        cards=(brief.gpu,) if brief.gpu else (),
    )
    split = by_attempt if details.engines is None else by_swept_engine
    for failure in split(whole, details, failed):
        if failure.failures >= brief.attempts:
            failure.steady_cards = frozenset([brief.gpu])
        yield failure


def by_attempt(whole: Failure, details: Details, failed: list[Attempt]) -> Iterator[Failure]:
    """A record tells of its first failure, and a later attempt may have failed in another way."""
    counts = Counter((attempt.verdict, attempt.status) for attempt in failed)
    for verdict, status in list(counts)[1:]:
        first = next(a for a in failed if (a.verdict, a.status) == (verdict, status))
        count = counts[verdict, status]
        whole.failures = max(whole.failures - count, 1)
        own = replace(whole, kind=verdict, status=status, known=None, failures=count)
        own.reason = first_line(first.reason)
        yield from on_engines(own, [engine.pin for engine in first.engines])
    heard = [e for a in failed if a.verdict == whole.kind for e in a.engines]
    yield from on_engines(whole, [engine.pin for engine in heard or details.failed_engines])


def on_engines(failure: Failure, pins: list[str]) -> list[Failure]:
    """An error is one failure, whichever engines were heard before it."""
    pins = list(dict.fromkeys(pins)) if failure.kind == Verdict.MISMATCH else pins[:1]
    return [replace(failure, engine=pin) for pin in pins] or [failure]


def by_swept_engine(whole: Failure, details: Details, failed: list[Attempt]) -> Iterator[Failure]:
    if not details.failed_engines or any(not attempt.engines for attempt in failed):
        yield whole
    for pin in dict.fromkeys(engine.pin for engine in details.failed_engines):
        first, *others = (engine for engine in details.failed_engines if engine.pin == pin)
        yield replace(
            whole,
            kind=first.verdict or whole.kind,
            engine=pin,
            status=first.status,
            reason=first_line(first.reason) or whole.reason,
            known=first.known,
            rerun=first.rerun or whole.rerun,
            is_swept=True,
            share=largest(engine.share_of_bound for engine in (first, *others)),
            failures=sum(any(e.pin == pin for e in a.engines) for a in failed) or whole.failures,
        )


def largest(shares: Iterable[float | None]) -> float:
    return max((math.inf if share is None else share for share in shares), default=0)


def first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0][:REASON_CHARACTERS]


def plain_rerun(key: Key) -> str:
    """For a record that has no command of its own."""
    chosen = ["--case", key.case] if key.op else ["-k", key.case]
    speed = ["--speed"] * (key.suite == "speed")
    return f"pytest suites {shlex.join([*speed, *chosen, '--backend', key.backend])}"
