"""A whole network: one step forward and backward, or a short training."""

from dataclasses import dataclass, replace

from ..cases import Tensors
from ..cases.network import Network
from ..judging.judge import Judgement, judge
from ..judging.proof import unproven_ops
from ..judging.training import losses, training_trial
from ..results.records import Verdict
from ..workers.messages import Execution, Job
from ..workers.worker import Worker
from .base import CaseCheck, Context


@dataclass(frozen=True)
class NetworkCheck(CaseCheck):
    case: Network

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        judgement = super().attempt(worker, context)
        if judgement.verdict is Verdict.FALLBACK:
            heard = judgement.calls.items()
            ops = {op for name, calls in heard for op in unproven_ops(self.case, name, calls)}
            judgement.reasons = [f"cuDNN was not heard doing {', '.join(sorted(ops))}"]
        return judgement


class CutShort(Exception):
    pass


@dataclass(frozen=True)
class TrainingCheck(NetworkCheck):
    @property
    def variant(self) -> tuple[str, ...]:
        return ("training",)

    def run(self, worker: Worker, context: Context) -> Judgement:
        case, latest = self.case, Execution([])
        trial = training_trial(case, self.reference, context.seed)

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
