"""A whole network: one step forward and backward, or a short training."""

from dataclasses import dataclass, replace

from ..cases import Tensors
from ..ops.network.case import Network
from ..ops.network.training import losses, training_trials
from ..workers.messages import Execution, Job
from ..workers.worker import Worker
from .answers import Puzzle
from .base import Check, Context
from .judge import Judgement, judge


@dataclass(frozen=True)
class NetworkCheck(Check):
    is_slow = True

    case: Network


class CutShort(Exception):
    pass


@dataclass(frozen=True)
class TrainingCheck(NetworkCheck):
    variant = ("training",)

    @property
    def puzzle(self) -> Puzzle:
        return Puzzle(training_trials, self.case, self.reference)

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        case, latest, trial = self.case, Execution([]), self.trials(context)[0]

        def run(tensors: Tensors) -> Tensors:
            nonlocal latest
            inputs = {name: case.storage(name).rounded(t) for name, t in tensors.items()}
            latest = worker.run(Job(case, [inputs]), context.timeout)
            if latest.fault:
                raise CutShort
            return {name: t for result in latest.passes for name, t in result.tensors.items()}

        try:
            curve = {"loss": losses(case, run, trial.inputs, context.seed)}
        except CutShort:
            curve = {}
        passes = [replace(p, tensors=curve if p.name == "fwd" else {}) for p in latest.passes]
        return judge(case, [trial], replace(latest, passes=passes), context.gpu is not None)
