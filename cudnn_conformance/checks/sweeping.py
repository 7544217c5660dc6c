"""Taking a list of engines through a worker, and through new workers when one breaks it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

from ..backends.direct import NAN_BYTE, Memory, Poison
from ..cases import Case, is_folded
from ..libcudnn import Engine
from ..numerics import Kind, Trial, Verdict
from ..records import Obstacle
from ..workers.allocation import bytes_asked
from ..workers.messages import Declined, Fault, Staged, Sweep
from ..workers.worker import Worker
from .base import Context
from .engine_judge import EngineJudge, Outcome
from .judge import Judgement, judge_fault

# Huge and finite in every type. A maximum ignores a NaN, and a stray write of one would hide.
LARGE_BYTE = 0x7B
CONTEXT_BYTES = 2**31  # what a worker holds of the card before it has any tensor, at most
RESERVED = 8  # one in so many of a card's bytes stay free for the other processes
SWAYED_BY = {
    "beside": "The result depends on what lies beside an input.",
    "workspace": "The result depends on what lay in the workspace.",
    "outputs": "The result depends on what lay in the output.",
}


@dataclass
class NoEngineReached(Exception):
    fault: Fault

    @property
    def is_cudnns_fault(self) -> bool:
        return self.fault.verdict is not Verdict.UNSUPPORTED and not self.fault.out_of_memory

    @property
    def judgement(self) -> Judgement:
        judgement = Judgement(coverage={})
        judge_fault(self.fault, "fwd", judgement)
        return judgement


def memories(case: Case, memory: Memory, fills: int) -> list[Memory]:
    """The first fill lies among NaN, and the others among huge numbers."""
    outputs = NAN_BYTE if is_folded(case) else LARGE_BYTE  # its dense sums can reach any number
    large = replace(memory, poison=Poison(LARGE_BYTE, LARGE_BYTE, outputs))
    return [memory, *[large] * (fills - 1)]


@dataclass(frozen=True)
class Sweeper:
    worker: Worker
    context: Context
    case: Case
    trials: Sequence[Trial]
    memory: Memory
    is_alone: bool = False  # on the card, or as nearly as it can be

    def run(self, engines: Sequence[Engine]) -> list[Outcome]:
        """At once: a postponed check would begin anew, and lose the failures that it has seen."""
        if self.context.card:
            self.context.card.may_postpone = False
        return self.with_room(self.run_once(engines))

    def with_room(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """An engine that is out of memory gets the card to itself, unless that cannot be enough."""
        latest = {outcome.engine: outcome for outcome in outcomes}

        def starved() -> list[Engine]:
            return [engine for engine, outcome in latest.items() if is_starved(outcome)]

        def all_fit() -> bool:
            self.worker.close()  # and with it all that its allocator has kept
            for again in replace(self, is_alone=True).run_once(starved()):
                again.excused_allocations += latest[again.engine].excused_allocations
                latest[again.engine] = again
            return not starved()

        if self.context.card and starved():
            self.context.card.make_room(all_fit)
        return [*latest.values()]

    def is_too_large(self, declined: Declined) -> bool:
        """For any card of this model, beside the tensors and a CUDA context."""
        asked, gpu = bytes_asked(declined.reason), self.context.gpu
        beside = self.case.least_bytes + CONTEXT_BYTES
        return bool(asked and gpu and asked + beside > gpu.memory_bytes)

    @property
    def reserve(self) -> int:
        """What its workspaces must leave of the card."""
        is_shared = self.worker.settings.has_neighbours and not self.is_alone
        return self.context.gpu.memory_bytes // RESERVED if is_shared and self.context.gpu else 0

    def run_once(self, engines: Sequence[Engine], **poison: int) -> list[Outcome]:
        usual = memories(self.case, replace(self.memory, reserve=self.reserve), len(self.trials))
        poisoned = (replace(memory, poison=replace(memory.poison, **poison)) for memory in usual)
        fills = list(zip((trial.inputs for trial in self.trials), poisoned, strict=True))
        outcomes: dict[Engine, Outcome] = {}
        while pending := [engine for engine in engines if engine not in outcomes]:
            if self.worker.closed:
                self.worker.start()
            for outcome in self.until_a_fault(Sweep(self.case, fills, pending, self.is_alone)):
                outcomes[last := outcome.engine] = outcome
            if self.worker.closed:
                # Its other configurations would each cost a worker too, and might hang the card.
                alike = (e for e in pending if (e.operation, e.name) == (last.operation, last.name))
                outcomes = {e: Outcome(e, obstacle=Obstacle.SKIPPED) for e in alike} | outcomes
        return [outcomes[engine] for engine in engines]

    def until_a_fault(self, sweep: Sweep) -> Iterator[Outcome]:
        judge = EngineJudge(self.case, self.trials, self.context.deterministic)
        answers = self.worker.answers(sweep, self.context.timeout, each=True)
        if not isinstance(first := next(answers), Staged):
            raise NoEngineReached(first)
        for engine in sweep.engines:
            yield (outcome := Outcome(engine))
            for name in self.case.passes_of(engine.operation):
                match answer := next(answers):
                    case Fault():
                        outcome.end_with(answer, name)
                        self.worker.close_if_broken(self.context.timeout)
                        return
                    case Declined():
                        outcome.decline(answer)
                        if answer.out_of_memory and self.is_too_large(answer):
                            outcome.obstacle = Obstacle.TOO_LARGE
                        break
                    case _:
                        judge.judge(outcome, answer)
        for fault in answers:  # while it freed what the last engine used
            outcome.end_with(fault, name)

    def find_causes(self, outcomes: Sequence[Outcome]) -> None:
        """Run the wrong engines again with each kind of poison turned to zeros."""
        wrong = [outcome for outcome in outcomes if has_wrong_values(outcome.judgement)]
        # One that is wrong only at times would seem to depend on everything.
        control = zip(wrong, self.run_once([outcome.engine for outcome in wrong]), strict=True)
        wrong = [own for own, again in control if not is_better(again.judgement, own.judgement)]
        for kind in (field.name for field in fields(Poison)):
            again = self.run_once([outcome.engine for outcome in wrong], **{kind: 0})
            for before, after in zip(wrong, again, strict=True):
                if after.ran and is_better(after.judgement, before.judgement):
                    before.depends_on.append(kind)
                    before.judgement.reasons.append(SWAYED_BY[kind])


def is_starved(outcome: Outcome) -> bool:
    return outcome.obstacle is Obstacle.OUT_OF_MEMORY and not outcome.ran


def has_wrong_values(judgement: Judgement) -> bool:
    return judgement.fault is None and max(judgement.share_of_bound.values(), default=0) > 1


def is_better(after: Judgement, before: Judgement) -> bool:
    lost_its_nans = before.has(Kind.NOT_FINITE) and not after.has(Kind.NOT_FINITE)
    return after.fault is None and (lost_its_nans or not has_wrong_values(after))
