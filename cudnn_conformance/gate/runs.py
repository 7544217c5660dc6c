"""A run's folder, boiled down to what can be compared."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from sys import intern
from typing import Any

import msgspec

from ..results.folder import (
    RESULTS_FILE,
    RUN_FILE,
    FolderError,
    read_description,
    reading,
    record_lines,
)
from ..results.records import SOUND, Verdict
from .environment import Facts, facts_of
from .failures import Failure, failures_of
from .keys import Key
from .schema import Brief, Card, Details, Planned, Timing

brief_of = msgspec.json.Decoder(Brief).decode
details_of = msgspec.json.Decoder(Details).decode
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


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

    @cached_property
    def models(self) -> set[str]:
        return {key.model for key in self.tests}

    def failures(self) -> Iterator[tuple[Key, Test, Failure]]:
        failed = ((key, test) for key, test in self.tests.items() if test.failures)
        return ((key, test, failure) for key, test in failed for failure in test.failures or ())

    def add(self, line: bytes, offset: int, any_model: bool, cards: dict[Card, Card]) -> None:
        brief = brief_of(line)
        card = brief.gpu and cards.setdefault(brief.gpu, brief.gpu)
        model = "" if card is None else "any GPU" if any_model else card.model
        key = Key(
            model, intern(brief.suite), brief.case, intern(brief.backend), intern(brief.variant)
        )
        verdict = brief.verdict
        failures = () if verdict in SOUND else list(failures_of(key, brief, details_of(line)))
        test = self.tests.get(key)
        if test is None:
            test = self.tests[key] = Test(brief.origin == "fuzz", offset, brief.share_of_bound)
        else:
            test.is_fuzzed &= brief.origin == "fuzz"
            for name, share in brief.share_of_bound.items():
                test.shares[name] = max(share or 0, test.shares.get(name) or 0)
        test.attempts += brief.attempts
        test.proven += brief.cudnn
        test.fallback += verdict is Verdict.FALLBACK
        test.unsupported += verdict is Verdict.UNSUPPORTED
        if brief.timing:
            test.timings = [*(test.timings or ()), brief.timing]
        for failure in failures:
            add_failure(test, failure)
        self.results.append((key, card, verdict, brief.known, brief.cudnn))


def add_failure(test: Test, failure: Failure) -> None:
    test.failures = test.failures or []
    for earlier in test.failures:
        if earlier.signature == failure.signature:
            earlier.join(failure)
            return
    test.failures.append(failure)


def load_run(folder: Path, any_model: bool = False) -> Run:
    """What cannot be read is noted as damage, as the rest may still show a regression."""
    run = Run(folder)
    try:
        read_into(run, any_model)
    except FolderError as error:
        run.damage.append(str(error))
    return run


def read_into(run: Run, any_model: bool) -> None:
    description = read_description(run.folder)
    with as_damage(run):
        planned = description.pop("planned")
        run.description, run.facts = description, facts_of(description)
    if description.get("finished") is True and isinstance(description.get("records"), int):
        planned = []  # the count tells of a lost record, in far less time and memory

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
    with as_damage(run):
        missing = [*map(msgspec.structs.astuple, msgspec.convert(planned, list[Planned]))]
    for model in run.models:
        missing = [test for test in missing if (model, *test) not in run.tests]
    run.unrecorded = len(missing)


@contextmanager
def as_damage(run: Run) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, msgspec.ValidationError):
        raise FolderError(f"{run.folder / RUN_FILE} is damaged") from None
