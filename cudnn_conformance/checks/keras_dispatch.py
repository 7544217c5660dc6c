"""The dispatch suite's check: right values, on the path that the criteria predict."""

from dataclasses import dataclass

from ..keras_layers.attention import KerasAttention
from ..keras_layers.case import KerasRnn
from ..keras_layers.criteria import KerasBackend
from ..numerics import Kind, Verdict
from ..workers.worker import Worker
from .base import Check, Context
from .judge import Judgement


@dataclass(frozen=True)
class DispatchCheck(Check):
    suite = "dispatch"
    worker_module = "cudnn_conformance.backends.keras"
    package = "keras"
    may_be_compiled_ahead = False

    case: KerasRnn | KerasAttention

    def applies_to(self, backend: str) -> bool:
        return backend in list(KerasBackend)

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        judgement = super().attempt(worker, context)
        if context.gpu and judgement.fault is None:
            judge_path(self.case, worker.backend.name, judgement)
        return judgement


def judge_path(case: KerasRnn | KerasAttention, backend: str, judgement: Judgement) -> None:
    why_off = "; ".join(case.obstacles(backend, judgement.by_default))
    heard = judgement.proven["fwd"]
    if judgement.verdict is Verdict.FALLBACK:
        judgement.reasons = []
    if heard and why_off:
        judgement.fail(Kind.BROKEN_PROMISE, "fwd", f"cuDNN was heard, although {why_off}")
    elif not heard and not why_off:
        reason = "cuDNN was not heard, although the layer meets every criterion"
        judgement.fail(Kind.BROKEN_PROMISE, "fwd", reason)
    elif not heard:
        judgement.reasons.append(why_off)
