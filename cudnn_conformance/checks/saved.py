"""A call that `watch` saved, on its own values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..cases import Case
from ..cases.views import Viewed
from ..numerics import Reference, Trial
from ..ops.given import given_trial
from ..ops.saved_calls import SavedCall
from ..records.keys import OWN_VALUES
from ..workers.messages import Job
from ..workers.worker import Worker
from .answers import Puzzle
from .base import Check, Context
from .judge import Judgement, judge


@dataclass(frozen=True)
class SolvedOn:
    call: SavedCall

    def __call__(self, case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
        return (given_trial(case, reference, self.call.inputs),)


@dataclass(frozen=True)
class SavedCallCheck(Check):
    sampled = None
    variant = (OWN_VALUES,)

    call: SavedCall

    @property
    def puzzle(self) -> Puzzle:
        return Puzzle(SolvedOn(self.call), self.case, self.reference)

    def on_smaller(self, case: Case) -> Iterator[Check]:
        for from_the_end in (False, True):
            yield replace(self, case=case, call=self.call.cut_to(case, from_the_end))

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        """A compiler would lay the tensors out anew, so only an eager framework gets the views."""
        view, backend = self.call.view, worker.backend
        if not view or not backend.has_views or backend.compiles:
            return super().attempt(worker, context)
        trials = self.trials(context)
        if view.earlier:  # for the plan that it leaves behind
            earlier = worker.run(
                Job(self.case, [Viewed(trials[0].inputs, view.earlier)]), context.timeout
            )
            if earlier.fault:
                return judge(self.case, trials[:1], earlier, on_gpu=context.gpu is not None)
        job = Job(self.case, [Viewed(trial.inputs, view) for trial in trials])
        execution = worker.run(job, context.timeout)
        return judge(self.case, trials, execution, on_gpu=context.gpu is not None)
