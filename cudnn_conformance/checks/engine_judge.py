"""Judging a case engine by engine, and adding that up to one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ..cases import Case, Tensors
from ..libcudnn import Call, Engine
from ..numerics import Compared, Trial, Verdict, comparisons
from ..ops import op_of
from ..records import Coverage, FailedEngine, Obstacle, figure
from ..workers.messages import Declined, Fault, PassResult
from .judge import Judgement, digest, judge_fault, judge_result

GRAVEST_FIRST = (Verdict.TIMEOUT, Verdict.CRASH, Verdict.ERROR, Verdict.MISMATCH)


@dataclass
class Outcome:
    """How one engine fared."""

    engine: Engine
    judgement: Judgement = field(default_factory=Judgement)
    declined: Declined | None = None
    obstacle: Obstacle | None = None
    excused_allocations: int = 0
    depends_on: list[str] = field(default_factory=list)  # the kinds of poison that sway it

    @property
    def ran(self) -> bool:
        return self.judgement.failed or not (self.declined or self.obstacle)

    @property
    def calls(self) -> list[Call]:
        """The call that was made by name, and those that were heard behind it."""
        engine = self.engine
        named = Call(engine.operation or "", engine.name, "", dict(engine.knobs), engine.notes)
        return [named, *(call for calls in self.judgement.calls.values() for call in calls)]

    @property
    def notes(self) -> list[str]:
        return sorted({note for call in self.calls for note in call.notes})

    def end_with(self, fault: Fault, pass_name: str) -> None:
        if fault.out_of_memory:
            self.decline(Declined(fault.message, out_of_memory=True))
        else:
            judge_fault(fault, pass_name, self.judgement)

    def decline(self, declined: Declined) -> None:
        self.declined = declined
        if declined.out_of_memory:
            self.obstacle, self.excused_allocations = Obstacle.OUT_OF_MEMORY, 1


class EngineJudge:
    def __init__(self, case: Case, trials: Sequence[Trial], must_repeat: bool) -> None:
        self.case, self.trials, self.must_repeat = case, trials, must_repeat
        # Most engines give the same bits as an earlier one.
        self.compared: dict[tuple[Any, ...], list[Compared]] = {}
        self.latest: dict[tuple[str, int], tuple[Tensors, tuple[bytes, ...]]] = {}

    def judge(self, outcome: Outcome, results: list[PassResult]) -> None:
        """One pass, on every fill."""
        judgement, last = outcome.judgement, results[-1]
        judgement.hear(self.case, last.name, last.calls)
        for result in results:
            if not result.is_repeat:
                self.latest[result.name, result.fill] = result.tensors, digest(result)
        allowance = op_of(self.case).allowance(self.case, outcome.calls)
        for trial, result in zip(self.trials, results, strict=True):
            tensors, own = self.latest[result.name, result.fill]
            if (key := (result.name, result.fill, allowance, own)) not in self.compared:
                self.compared[key] = [*comparisons(self.case, trial, tensors, allowance)]
            judge_result(trial, result, self.compared[key], own, judgement)
        for computed, checksums in judgement.checksums.items():
            if self.must_repeat and len(set(checksums)) > 1:
                judgement.fail_as_changed(*computed)


def summed(case: Case, outcomes: Sequence[Outcome]) -> Judgement:
    total = Judgement(coverage=coverage(case, outcomes))
    total.excused_allocations = sum(outcome.excused_allocations for outcome in outcomes)
    ran = [outcome for outcome in outcomes if outcome.ran]
    if not ran:
        total.verdict = Verdict.UNSUPPORTED
        total.reasons = [o.declined.reason for o in outcomes if o.declined][:1]
    for own in (outcome.judgement for outcome in ran):
        for name, proven in own.proven.items():
            if not total.proven.get(name):
                total.proven[name], total.calls[name] = proven, own.calls[name]
        for name, share in own.share_of_bound.items():
            total.share_of_bound[name] = max(share, total.share_of_bound.get(name, 0))
        for name, allowances in own.allowances.items():
            total.allowances[name] = sorted({*allowances, *total.allowances.get(name, [])})

    failed = [outcome for outcome in ran if outcome.judgement.failed]
    total.allowed = {own.engine: op_of(case).allowance(case, own.calls) for own in ran}
    failed.sort(key=lambda outcome: GRAVEST_FIRST.index(outcome.judgement.verdict))
    for outcome in failed:
        named = failed_engine(outcome)
        total.failed_engines.append((outcome.engine, named))
        own = outcome.judgement
        total.symptoms += [replace(s, engine=named.pin, swept=True) for s in own.symptoms]
        first_line = own.reasons[0].partition("\n")[0]
        reason = f"{named.operation} engine {named.engine}: {first_line}"
        if reason not in total.reasons:
            total.reasons.append(reason)
    if failed:
        total.verdict, total.fault = failed[0].judgement.verdict, failed[0].judgement.fault
    return total


def coverage(case: Case, outcomes: Sequence[Outcome]) -> dict[str, Coverage]:
    """Per pass, as cuDNN calls it."""
    passes: dict[str, Coverage] = {}
    for outcome in outcomes:
        engine, obstacle, number = outcome.engine, outcome.obstacle, str(outcome.engine.name)
        for name in [engine.operation] if engine.operation else case.passes:
            counts = passes.setdefault(name, Coverage())
            if outcome.ran:
                counts.ran[number] = counts.ran.get(number, 0) + 1
                counts.compiled += not engine.is_precompiled
            elif obstacle:
                not_run = counts.not_run.setdefault(obstacle, {})
                not_run[number] = not_run.get(number, 0) + 1
                counts.skipped += obstacle is Obstacle.SKIPPED
                counts.out_of_memory += obstacle is not Obstacle.SKIPPED
            else:
                counts.declined += 1
    return passes


def failed_engine(outcome: Outcome) -> FailedEngine:
    engine, judgement = outcome.engine, outcome.judgement
    return FailedEngine(
        operation=engine.operation or judgement.failed_passes[0],
        engine=engine.name,
        knobs=dict(engine.knobs),
        notes=outcome.notes,
        ranks=engine.ranks,
        precompiled=engine.is_precompiled,
        verdict=judgement.verdict,
        reason="\n".join(judgement.reasons),
        passes=judgement.failed_passes,
        share_of_bound=figure(max(judgement.share_of_bound.values(), default=0)),
        depends_on=outcome.depends_on,
        **judgement.fault_keys,
    )
