"""What the two sides say of the user's own program, weighted by its calls."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ...capture.ledger import calls
from ...capture.workload import Workload
from ...records import Key
from ...records.environment import listed
from .changes import paired_samples
from .runs import Run, Test

LEAST_TESTED = 1 / 2
SIDES = {"before": "the baseline", "after": "the candidate"}


@dataclass
class Time:
    before: float = 0
    after: float = 0
    calls: int = 0


@dataclass
class Program:
    workload: Workload
    before: Run
    after: Run
    counts: dict[str, int] = field(init=False)
    tested: set[str] = field(default_factory=set)
    without_baseline: set[str] = field(default_factory=set)
    # By side and then case, in which backends it is wrong, and which of them would not take cuDNN.
    wrong: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    forced: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    times: dict[str, Time] = field(default_factory=lambda: defaultdict(Time))

    def __post_init__(self) -> None:
        self.counts = {c: sum(self.workload.calls_of(c).values()) for c in self.workload.calls}
        for side, run in (("before", self.before), ("after", self.after)):
            self.wrong[side] = defaultdict(set)
            for key, seen in run.seen():
                if key.case in self.counts and not seen.symptom.swept:
                    self.wrong[side][key.case].add(key.backend)
        for key, new in self.after.tests.items():
            if key.case in self.counts:
                self.add(key, self.before.tests.get(key), new)

    def add(self, key: Key, old: Test | None, new: Test) -> None:
        if key.suite == key.op and (new.proven or new.failures or (new.passed and not key.model)):
            (self.tested if old else self.without_baseline).add(key.case)
        if old and old.is_forced != new.is_forced and old.proven and new.proven:
            self.forced["before" if old.is_forced else "after", key.backend].add(key.case)
        if old and not (old.fallback or new.fallback):
            counts = self.workload.calls_of(key.case)
            time = self.times[f"{key.backend} on {key.model}" if self.has_models else key.backend]
            for name, (was, now) in paired_samples(old, new).items():
                # cuDNN does the backward pass of an RNN in two calls.
                halves = [counts.get(own, 0) for own in ("dgrad", "wgrad") if name == "bwd"]
                weight = counts.get(name) or max(halves, default=0)
                time.before += weight * median(was)
                time.after += weight * median(now)
                time.calls += counts.get(name) or sum(halves)

    @property
    def has_models(self) -> bool:
        return len(self.after.models) > 1

    @property
    def total(self) -> int:
        return sum(self.counts.values()) + sum(self.workload.without_id.values())

    def calls_in(self, cases: Any) -> int:
        return sum(self.counts[case] for case in cases)

    def share(self, count: int) -> str:
        """Rounded down, so that 100% means all."""
        return f"{100 * count // max(self.total, 1)}%"

    @property
    def headline(self) -> str:
        tested = self.calls_in(self.tested)
        whose = "the program's cuDNN calls" if self.workload.is_counted else "your cases' passes"
        return f"Tested: {self.share(tested)} of {whose} ({tested:,} of {self.total:,})."

    def doubts(self) -> Iterator[str]:
        yield from self.workload.doubts
        for side, run in (("baseline", self.before), ("candidate", self.after)):
            tested = {version for _, version in run.libraries}
            if tested and (others := {*self.workload.libraries.get(side, "").split()} - tested):
                yield f"on the {side}, the program used cuDNN {min(others)}, which was not tested"
        if self.workload.is_counted and self.calls_in(self.tested) < LEAST_TESTED * self.total:
            untested = f"{self.total - self.calls_in(self.tested):,} of {self.total:,}"
            yield f"most of the program's cuDNN calls were not tested: {untested}"

    def lines(self) -> Iterator[str]:
        yield self.headline
        for side, wrong in self.wrong.items():
            named = [f"{case} ({', '.join(sorted(own))})" for case, own in wrong.items()]
            found = f"{calls(self.calls_in(wrong))}, of {listed(named)}" if wrong else "none"
            yield f"Wrong on {SIDES[side]}: {found}."
        timed = {name: time for name, time in self.times.items() if time.before}
        for name, time in timed.items():
            scale, unit = (1e3, "ms") if time.before >= 1e-3 else (1e6, "µs")
            yield (
                f"cuDNN's time in {name}: {scale * time.before:,.2f} {unit} before, "
                f"{scale * time.after:,.2f} {unit} after ({time.after / time.before - 1:+.1%}), "
                f"over {self.share(time.calls)} of the calls."
            )
        yield from ["Its time was not compared."] * (not timed)
        for (side, backend), cases in self.forced.items():
            yield (
                f"On {SIDES[side]}, {backend} keeps {calls(self.calls_in(cases))} off cuDNN by "
                "default. They were tested and timed on cuDNN all the same."
            )
        yield from self.limits()

    def limits(self) -> Iterator[str]:
        for name, count in self.workload.without_id.items():
            yield f"Not tested, as it has no id: {name} ({calls(count)})."
        if new := sorted(self.without_baseline - self.tested):
            yield f"Tested only on the candidate: {calls(self.calls_in(new))}, of {listed(new)}."
        ran = self.tested | self.without_baseline
        if untested := [case for case in self.counts if case not in ran]:
            yield f"Not tested on cuDNN: {calls(self.calls_in(untested))}, of {listed(untested)}."
        simplified: Counter[str] = Counter()
        for case, remark in self.workload.remarks.items():
            simplified[remark] += self.counts.get(case, 0) * (case in self.tested)
        for remark, count in (+simplified).items():
            yield f"Tested as the plain case, although the program had {remark}: {calls(count)}."
        yield from (f"The capture may lack calls. {gap}" for gap in self.workload.gaps)

    def as_json(self) -> dict[str, Any]:
        return {
            "calls": self.total,
            "tested": self.calls_in(self.tested),
            "without_id": self.workload.without_id,
            "not_tested": [case for case in self.counts if case not in self.tested],
            "wrong": {s: {c: sorted(b) for c, b in own.items()} for s, own in self.wrong.items()},
            "seconds": {name: vars(time) for name, time in self.times.items() if time.before},
        }
