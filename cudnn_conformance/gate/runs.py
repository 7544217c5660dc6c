"""A run's folder, boiled down to what can be compared."""

import gc
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import msgspec

from ..cases.ops import CASE_TYPES
from ..results.folder import (
    RESULTS_FILE,
    RUN_FILE,
    FolderError,
    read_description,
    reading,
    record_lines,
)
from ..results.records import CASE_SUITES, SOUND, Verdict
from .environment import Facts, facts_of
from .schema import Brief, Card, Details, Planned, Timing

brief_of = msgspec.json.Decoder(Brief).decode
details_of = msgspec.json.Decoder(Details).decode
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
REASON_CHARACTERS = 300


class Key(NamedTuple):
    model: str  # empty on a CPU
    suite: str
    case: str
    backend: str
    variant: str

    @property
    def op(self) -> str | None:
        return self.case.partition("-")[0] if self.suite in (*CASE_TYPES, *CASE_SUITES) else None

    @property
    def is_pinned(self) -> bool:
        return ":" in self.variant

    @property
    def label(self) -> str:
        where = [self.backend, *[self.suite] * (self.suite not in CASE_TYPES), self.variant]
        return f"{self.case} ({', '.join(filter(None, where))})"


class Failure(msgspec.Struct, gc=False):
    """One way in which a test failed. Each engine of a sweep has its own."""

    kind: str  # the verdict of the attempts that failed
    engine: str | None
    status: str | None
    reason: str
    known: str | None
    rerun: str
    is_swept: bool
    failures: int
    cards: tuple[Card, ...]

    @property
    def signature(self) -> tuple[str, str | None, str | None]:
        """Whether an error's engine was heard is chance, unless a sweep ran it by name."""
        has_engine = self.is_swept or self.kind == Verdict.MISMATCH
        return self.kind, self.engine if has_engine else None, self.status

    @property
    def cause(self) -> str:
        wording = (
            None
            if self.engine or self.status or self.kind == Verdict.MISMATCH
            else re.sub(r"^\w+: |\[.*\]|\(.*\)|0x\w+|\d+", "", self.reason)
        )
        engine = self.engine and self.engine.replace(":", " engine ", 1)
        return ", ".join(
            filter(None, [self.kind, self.status, engine, wording and wording.strip()])
        )


class Test(msgspec.Struct, gc=False):
    """All records of one test on one model of GPU: from several cards, or several phases."""

    is_fuzzed: bool
    offset: int  # of its first record
    shares: dict[str, float | None]
    attempts: int = 0
    proven: int = 0
    fallback: int = 0
    unsupported: int = 0
    failures: list[Failure] | None = None
    timings: list[Timing] | None = None


@dataclass
class Run:
    folder: Path
    description: dict[str, Any] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    tests: dict[Key, Test] = field(default_factory=dict)
    # Per record: its test, card, verdict, known issue, and whether cuDNN did it.
    results: list[tuple[Key, Card | None, Verdict, str | None, bool]] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    unrecorded: int = 0  # planned tests without a record

    def details(self, test: Test) -> Details:
        with reading(), (self.folder / RESULTS_FILE).open("rb") as records:
            records.seek(test.offset)
            try:
                return details_of(records.readline())
            except UNREADABLE:
                return Details()

    def failures(self) -> Iterator[tuple[Key, Test, Failure]]:
        for key, test in self.tests.items():
            yield from ((key, test, failure) for failure in test.failures or ())

    def add(self, line: bytes, offset: int, any_model: bool, cards: dict[Card, Card]) -> None:
        brief = brief_of(line)
        card = brief.gpu and cards.setdefault(brief.gpu, brief.gpu)
        model = "" if card is None else "any GPU" if any_model else card.model
        key = Key(
            model, intern(brief.suite), brief.case, intern(brief.backend), intern(brief.variant)
        )
        failures = [] if brief.verdict in SOUND else list(failures_of(key, brief, details_of(line)))
        test = self.tests.get(key)
        if test is None:
            test = self.tests[key] = Test(brief.origin == "fuzz", offset, brief.share_of_bound)
        else:
            test.is_fuzzed &= brief.origin == "fuzz"
            for name, share in brief.share_of_bound.items():
                test.shares[name] = max(share or 0, test.shares.get(name) or 0)
        test.attempts += brief.attempts
        test.proven += brief.cudnn
        test.fallback += brief.verdict is Verdict.FALLBACK
        test.unsupported += brief.verdict is Verdict.UNSUPPORTED
        if brief.timing:
            test.timings = [*(test.timings or ()), brief.timing]
        for failure in failures:
            add_failure(test, failure)
        self.results.append((key, card, brief.verdict, brief.known, brief.cudnn))


def add_failure(test: Test, failure: Failure) -> None:
    test.failures = test.failures or []
    for earlier in test.failures:
        if earlier.signature == failure.signature:
            earlier.failures += failure.failures
            earlier.cards = tuple(dict.fromkeys(earlier.cards + failure.cards))
            earlier.known = failure.known and earlier.known
            return
    test.failures.append(failure)


def failures_of(key: Key, brief: Brief, details: Details) -> Iterator[Failure]:
    cards = (brief.gpu,) if brief.gpu else ()
    failed = [attempt for attempt in details.history if attempt.verdict not in SOUND]
    is_swept = details.engines is not None
    rerun = details.rerun or plain_rerun(key)
    first_of_pin = {engine.pin: engine for engine in reversed(details.failed_engines)}
    kind = failed[0].verdict if failed and brief.verdict is Verdict.INTERMITTENT else brief.verdict
    reason = first_line(details.reason) + f" (after {details.culprit})" * bool(details.culprit)
    whole = Failure(
        str(kind),
        None,
        details.status,
        reason,
        brief.known,
        rerun,
        False,
        max(brief.failures, 1),
        cards,
    )
    if not first_of_pin or (is_swept and any(not attempt.engines for attempt in failed)):
        yield whole
    for pin, engine in reversed(first_of_pin.items()):
        own = msgspec.structs.replace(whole, engine=pin, is_swept=is_swept)
        if is_swept:
            own.kind, own.status = engine.verdict or own.kind, engine.status
            own.reason, own.known = first_line(engine.reason) or reason, engine.known
            own.rerun = engine.rerun or rerun
            own.failures = sum(any(e.pin == pin for e in a.engines) for a in failed) or own.failures
        yield own
        if not is_swept and kind != Verdict.MISMATCH:
            return  # one error, whichever engines were heard before it


def first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0][:REASON_CHARACTERS]


def plain_rerun(key: Key) -> str:
    """For a record that has no command of its own."""
    chosen = ["--case", key.case] if key.op else ["-k", key.case]
    return f"pytest suites {shlex.join([*chosen, '--backend', key.backend])}"


def load_run(folder: Path, any_model: bool = False) -> Run:
    """What cannot be read is noted as damage, as the rest may still show a regression."""
    run = Run(folder)
    gc.disable()  # nothing here makes a cycle, and the collector would take a third of the time
    try:
        read_into(run, any_model)
    except FolderError as error:
        run.damage.append(str(error))
    finally:
        gc.enable()
    return run


def read_into(run: Run, any_model: bool) -> None:
    description = read_description(run.folder)
    try:
        planned = msgspec.convert(description.pop("planned"), list[Planned])
        run.description, run.facts = description, facts_of(description)
    except (AttributeError, LookupError, TypeError, msgspec.ValidationError):
        raise FolderError(f"{run.folder / RUN_FILE} is damaged") from None

    cards: dict[Card, Card] = {}
    damaged = []
    for number, offset, line in record_lines(run.folder):
        try:
            run.add(line, offset, any_model, cards)
        except UNREADABLE as error:
            damaged.append(f"line {number}: {error}")
    if damaged:
        more = f", and {len(damaged) - 1:,} more lines" * (len(damaged) > 1)
        run.damage.append(f"{run.folder / RESULTS_FILE} is damaged at {damaged[0]}{more}")
    recorded = {key[1:] for key in run.tests}
    run.unrecorded = sum((t.suite, t.case, t.backend, t.variant) not in recorded for t in planned)
