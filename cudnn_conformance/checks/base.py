"""The check of the op suites, on which the others build."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from ..backends.direct import Memory
from ..cases import Case
from ..host.gpus import Gpu
from ..numerics import Reference, Trial
from ..ops import effort, trials_of
from ..workers.card import Card
from ..workers.messages import Job
from ..workers.worker import Worker
from .answers import Puzzle
from .judge import Judgement, judge
from .solver import Solver

SLOW_EFFORT = 2**29
# On a tensor of 2^31 elements, a slow engine of a busy H200 is right only after two minutes.
VAST_ELEMENTS, TIMEOUTS_WHEN_VAST = 2**28, 5


@dataclass(frozen=True)
class Context:
    gpu: Gpu | None
    seed: int
    timeout: float
    deterministic: bool = False
    solver: Solver = field(default_factory=Solver)
    card: Card | None = None  # if other processes may share it
    half_done: dict["Check", Any] = field(default_factory=dict)  # of tests that were postponed

    def for_case(self, case: Case) -> "Context":
        is_vast = case.largest_tensor > VAST_ELEMENTS
        return replace(self, timeout=self.timeout * TIMEOUTS_WHEN_VAST) if is_vast else self


@dataclass(frozen=True)
class Check:
    # A module that takes the backend's place, in a worker of its own.
    worker_module: ClassVar[str | None] = None
    package: ClassVar[str | None] = None  # that the backend's interpreter must have too
    may_be_compiled_ahead: ClassVar[bool] = True

    case: Case
    reference: Reference

    @property
    def suite(self) -> str:
        return self.case.op

    @property
    def name(self) -> str:
        return self.case.id

    @property
    def variant(self) -> tuple[str, ...]:
        """The words that tell it from other checks of the same name."""
        return ()

    def variant_in(self, of_the_run: str) -> str:
        """As its record has it."""
        return ",".join(filter(None, [*self.variant, of_the_run]))

    @property
    def memory(self) -> Memory | None:
        return None

    @property
    def sampled(self) -> dict[str, str] | None:
        """For the record, if the reference solves a smaller case, or a part of this one."""
        cost = effort(self.case)
        if cost.part:
            return {"reference": self.case.id, "part": cost.part}
        return None if cost.solved == self.case else {"reference": cost.solved.id}

    @property
    def puzzle(self) -> Puzzle | None:
        """The host's part of an attempt, which can be done ahead."""
        return Puzzle(trials_of, self.case, self.reference)

    @property
    def is_slow(self) -> bool:
        return effort(self.case).whole > SLOW_EFFORT

    def applies_to(self, backend: str) -> bool:
        return True

    def on_smaller(self, case: Case) -> Iterator["Check"]:
        """For `shrink`: the ways to try it on that case."""
        yield replace(self, case=case)

    def retry_after(self, failure: Judgement) -> "Check":
        return self

    def trials(self, context: Context) -> tuple[Trial, ...]:
        assert self.puzzle
        return twice_if_one(context.solver.trials(self.puzzle, context.seed))

    @property
    def is_one_job(self) -> bool:
        """Then a worker can begin it before its turn."""
        return type(self).attempt is Check.attempt and type(self).trials is Check.trials

    def job(self, trials: tuple[Trial, ...]) -> Job:
        needless = [(i, name) for i, trial in enumerate(trials) for name in trial.needless_passes]
        return Job(self.case, [t.inputs for t in trials], memory=self.memory, left_out=needless)

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        trials = self.trials(context)
        execution = worker.run(self.job(trials), context.timeout)
        return judge(self.case, trials, execution, on_gpu=context.gpu is not None)


def twice_if_one(trials: tuple[Trial, ...]) -> tuple[Trial, ...]:
    """cuDNN is heard on a second, warm call, so an op with one fill runs it twice."""
    return trials if len(trials) > 1 else trials * 2
