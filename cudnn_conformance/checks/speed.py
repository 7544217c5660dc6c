"""Timing a case inside its worker. Its values are not judged."""

from dataclasses import dataclass

from ..records import Timing
from ..workers.messages import Fault, Timed
from ..workers.worker import Worker
from .base import Check, Context
from .judge import Judgement, judge_fault, judge_proof


@dataclass(frozen=True)
class SpeedCheck(Check):
    suite = "speed"
    puzzle = None  # it has no reference
    may_be_compiled_ahead = False  # its first call is timed too

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        judgement, timing = Judgement(), worker.ask(Timed(self.case), context.timeout)
        if isinstance(timing, Fault):
            judge_fault(timing, "fwd", judgement)
            return judgement
        for name, calls in timing.calls.items():
            judgement.hear(self.case, name, calls)
        judge_proof(self.case, context.gpu is not None, judgement)
        judgement.timing = Timing(
            {name: [round(s, 9) for s in own] for name, own in timing.seconds.items()},
            round(timing.first_call_seconds, 4),
            timing.scratch_bytes,
        )
        return judgement
