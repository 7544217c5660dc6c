"""A case on a view of one of its tensors, right after its packed twin."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..backends import BACKENDS
from ..cases import Case
from ..cases.views import View, Viewed
from ..numerics import AnsweredTrial, Fill, Reference, Trial, Verdict
from ..numerics.rounding import ROUNDINGS
from ..ops import OPS
from ..workers.messages import Execution, Job
from ..workers.worker import HarnessError, Worker
from .answers import Puzzle
from .base import Check, Context
from .judge import Judgement, judge
from .params import is_clean


@dataclass(frozen=True)
class DrawnFor:
    """Makes two trials, on values that the view can hold."""

    view: View | None

    def __call__(self, case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
        op, view = OPS[case.op], self.view
        given = op.assignment(case, reference, seed)
        given = replace(given, fills=tuple(f for f in given.fills if f is not Fill.THIN)[:2])
        if view:
            given = replace(given, draw=lambda *what: view.drawn(case, op.draw(*what)))
        return op.trials(given)


@dataclass(frozen=True)
class ViewCheck(Check):
    suite = "views"
    may_be_compiled_ahead = False

    view_name: str
    # By backend, as finding out takes a new worker. The smaller cases of `shrink` share it.
    passes_alone: dict[str, bool] = field(default_factory=dict, compare=False)

    @property
    def variant(self) -> tuple[str, ...]:
        return (self.view_name,)

    @property
    def view(self) -> View | None:
        """None once `shrink` has taken away what the view needs."""
        return views_by_name(self.case).get(self.view_name)

    @property
    def puzzle(self) -> Puzzle:
        draws = self.view and type(self.view).drawn is not View.drawn
        return Puzzle(DrawnFor(self.view if draws else None), self.case, self.reference)

    def applies_to(self, backend: str) -> bool:
        own = BACKENDS[backend]
        return own.has_views and bool(
            self.view and (self.view.outlasts_a_compiler or not own.compiles)
        )

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        if self.view is None or self.sampled:
            why = "it is too large to be judged whole" if self.view else "it has no such view"
            return Judgement(Verdict.UNSUPPORTED, [why])
        twin = super().attempt(worker, context)
        if twin.failed or twin.verdict is Verdict.UNSUPPORTED:
            twin.reasons += ["That was its packed twin."] * twin.failed
            return twin
        judgement = self.through(self.view, worker, context)
        if judgement.failed and self.is_sound_alone(self.view, worker, context):
            judgement.blame_its_twin(self.case, "packed")
        return judgement

    def is_sound_alone(self, view: View, worker: Worker, context: Context) -> bool:
        """In this worker, the view's plan could in turn spoil later cases."""
        if (key := worker.backend.name) not in self.passes_alone:
            with closing(Worker(worker.backend, worker.settings, worker.gpu)) as fresh:
                alone = self.through(view, fresh, context)
            self.passes_alone[key] = alone.verdict in (Verdict.PASS, Verdict.FALLBACK)
        return self.passes_alone[key]

    def through(self, view: View, worker: Worker, context: Context) -> Judgement:
        trials = self.trials(context)
        if view.left_to_the_framework(self.case):
            trials = tuple(self.as_without_cudnn(view, trials, worker, context))
        job = Job(self.case, [Viewed(trial.inputs, view) for trial in trials], may_refuse=True)
        execution = worker.run(job, context.timeout)
        if (fault := execution.fault) and is_clean(fault):
            worker.close_if_broken(context.timeout)
            if not worker.closed:  # what came back before the refusal must still be right
                refusal = replace(
                    fault, verdict=Verdict.UNSUPPORTED, message=f"refused: {fault.message}"
                )
                execution, worker.has_raised = Execution(execution.passes, refusal), False
        return judge(self.case, trials, execution, on_gpu=context.gpu is not None)

    def as_without_cudnn(
        self, view: View, trials: Sequence[Trial], worker: Worker, context: Context
    ) -> list[Trial]:
        fills = [Viewed(trial.inputs, view, without_cudnn=True) for trial in trials]
        execution = worker.run(Job(self.case, [*fills]), context.timeout)
        if execution.fault:
            raise HarnessError(f"without cuDNN, it ended with {execution.fault.message}")
        settled: list[Trial] = []
        for trial, own in zip(
            trials, (p for p in execution.passes if p.name == "fwd"), strict=True
        ):
            answers, bounds, y = dict(trial.expected), dict(trial.bounds), own.tensors["y"]
            size = abs(y) + abs(trial.expected["y"]).max()
            for name, places in view.left_to_the_framework(self.case).items():
                answers[name] = np.where(places, y, answers[name])
                unit = ROUNDINGS * self.case.storage(name).unit
                bounds[name] = np.where(places, unit * size, bounds[name])
            settled.append(AnsweredTrial(trial.inputs, trial.problem, bounds, answers))
        return settled


@lru_cache(maxsize=256)
def views_by_name(case: Case) -> dict[str, View]:
    return {view.name: view for view in OPS[case.op].views(case)}


def view_checks(case: Case, reference: Reference) -> list[ViewCheck]:
    return [ViewCheck(case, reference, name) for name in views_by_name(case)]
