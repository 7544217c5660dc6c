"""From two runs to one verdict."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...records import Key
from ...records.environment import INCIDENTAL, Difference, differences, listed
from ...summary.text import tests
from ..errata import can_be_blocked, wrong_engines
from . import evidence, sweeps
from .changes import Comparison
from .defects import Defect
from .kinds import TITLES, Change, Kind
from .policy import Policy
from .program import Program
from .runs import Run

VERDICTS = {0: "safe", 1: "regression", 2: "cannot tell"}
NO_CHANGE = "No change was tested: both sides ran the same software, with the same settings."


@dataclass(frozen=True)
class Decision:
    before: Run
    after: Run
    changes: list[Change]
    doubts: list[str]  # why the evidence is not enough
    not_tested: dict[str, list[str]]
    notes: list[str]
    compared: int
    old_failures: int
    without_baseline: list[Key]
    defects: list[Defect]
    program: Program | None
    errata_file: Path | None = None  # if one has been written for what is curable

    @cached_property
    def curable(self) -> dict[str, list[str]]:
        """The engines of new failures that an errata file can block, with their cases."""
        cases = defaultdict(list)
        for change in (change for change in self.changes if change.blocks and change.reach):
            record = self.after.record(self.after.tests[change.key])
            if change.engine in wrong_engines([record]) and can_be_blocked(str(change.engine)):
                cases[str(change.engine)].append(change.key.case)
        return dict(sorted(cases.items()))

    @property
    def offer(self) -> str | None:
        if not (curable := self.curable):
            return None
        command = f"cudnn-conformance errata {shlex.quote(str(self.after.folder))} > errata.json"
        return (
            "An errata file keeps PyTorch and XLA off the engines of "
            f"{sum(map(len, curable.values())):,} of the new failures ({', '.join(curable)}): "
        ) + (f"name {self.errata_file} in CUDNN_ERRATA_JSON_FILE" if self.errata_file else command)

    @property
    def is_readable(self) -> bool:
        return bool(self.before.facts and self.after.facts)

    @cached_property
    def environment(self) -> list[Difference]:
        return differences(self.before.facts, self.after.facts) if self.is_readable else []

    @property
    def if_no_difference(self) -> str:
        return "Nothing." if self.is_readable else "Unknown, as a side cannot be read."

    @property
    def tests_a_change(self) -> bool:
        """If not, `--cudnn` may have been forgotten. A side that is unreadable may be anything."""
        return not self.is_readable or any(own.fact not in INCIDENTAL for own in self.environment)

    @property
    def exit_code(self) -> int:
        return 1 if any(change.blocks for change in self.changes) else 2 if self.doubts else 0

    @property
    def verdict(self) -> str:
        return VERDICTS[self.exit_code]

    @property
    def grounds(self) -> str:
        return self.counts if self.tests_a_change else f"{NO_CHANGE} {self.counts}"

    @property
    def counts(self) -> str:
        blocking = Counter(change.kind for change in self.changes if change.blocks)
        if blocking:
            return "; ".join(f"{TITLES[k]}: {blocking[k]:,}" for k in Kind if blocking[k]) + "."
        if self.doubts:
            return "The evidence is not enough."
        waived = sum(change.waiver is not None for change in self.changes)
        return (
            f"Nothing that blocks in {tests(self.compared)} compared. "
            f"Old failures: {self.old_failures:,}." + f" Waived: {waived:,}." * bool(waived)
        )

    def sections(self) -> Iterator[tuple[Kind, list[tuple[str, list[Change]]]]]:
        """Each kind's changes by their cause: those that block first, and then the larger."""
        groups: dict[Kind, dict[str, list[Change]]] = defaultdict(lambda: defaultdict(list))
        for change in self.changes:
            groups[change.kind][change.cause].append(change)
        for kind in Kind:
            if kind in groups:
                for changes in groups[kind].values():
                    changes.sort(key=lambda change: not change.blocks)
                yield kind, sorted(groups[kind].items(), key=lambda group: importance(group[1]))


def importance(changes: Sequence[Change]) -> tuple[bool, int]:
    return not changes[0].blocks, -len(changes)


def decide(before: Run, after: Run, policy: Policy) -> Decision:
    flaws = list(evidence.flaws(before))
    comparison = Comparison(before, after, policy.thresholds, is_baseline_whole=not flaws)
    changes = list(comparison.changes())
    used = {id(policy.apply(change)) for change in changes}
    notes = [
        f"The waiver {waiver.reason!r} "
        + (f"expired on {waiver.expires}." if waiver.has_expired else "matched nothing.")
        for waiver in policy.waivers
        if id(waiver) not in used
    ]
    if before.folder.resolve() == after.folder.resolve():
        notes.append("Both sides are the same folder.")
    if len(seeds := {listed(evidence.seeds(run)) for run in (before, after)} - {""}) > 1:
        notes.append(
            f"The sides have different seeds, {' and '.join(sorted(seeds))}, so their inputs "
            "differ. A failure that depends on its data may look new, or fixed."
        )
    if new := comparison.without_baseline:
        notes.append(
            f"Without a baseline, as {before.folder} did not run them: {tests(len(new))}, "
            f"such as {new[0].label}."
        )
    program = Program(after.workload, before, after) if after.workload else None
    doubts = [
        *flaws,
        *evidence.flaws(after),
        *(doubt for run in (before, after) for doubt in evidence.doubts(run, policy.allow_cpu)),
        *evidence.refusals(after),
        *evidence.losses(before, after),
        *sweeps.gaps(before, after),
        *evidence.thinness(before, after),
        *(program.doubts() if program else ()),
    ]
    return Decision(
        before,
        after,
        changes,
        list(dict.fromkeys(doubts)),
        evidence.untested(after),
        notes,
        compared=comparison.compared,
        old_failures=comparison.failures.old,
        without_baseline=new,
        defects=sorted(comparison.failures.defects.values(), key=lambda defect: defect.order),
        program=program,
    )
