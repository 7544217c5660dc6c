"""Get against Find: what each chooses must be right, in the workspace that it promised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..backends.direct import Choice
from ..cases import Case
from ..libcudnn import Engine
from ..numerics import Verdict
from ..ops.conv.case import Conv
from ..records import figure
from ..workers.messages import Fault
from ..workers.worker import Worker
from .base import Check, Context
from .direct import EngineCheck, ask
from .engine_judge import Outcome, summed
from .judge import Judgement

CHOICES = "cudnn_conformance.backends.cupy.selection", "choices"


@dataclass(frozen=True)
class SelectionCheck(EngineCheck):
    suite = "selection"
    variant = ()
    is_slow = True

    def retry_after(self, failure: Judgement) -> Check:
        return self

    def sweep(self, worker: Worker, context: Context) -> Judgement:
        """The case, another shape on the same handle, and the case's choices again."""
        case, other = self.swept_case(), reshaped(self.swept_case())
        choices = ask(worker, context, CHOICES, case)
        sweeper = self.sweeper(worker, context, case)
        outcomes = held_to(choices, sweeper.run(engines_of(choices)), "")

        others = ask(worker, context, CHOICES, other)
        ran = self.sweeper(worker, context, other).run(engines_of(others))
        outcomes += held_to(others, ran, f" for the next shape, {other}")
        outcomes += held_to(choices, sweeper.run(engines_of(choices)), f", and kept past {other}")
        return replace(summed(case, outcomes), selection=regrets(choices))


def reshaped(case: Case) -> Case:
    """Like the last batch of an epoch, with a wider image."""
    assert isinstance(case, Conv)
    return replace(case, n=max(case.n // 4 - 1, 1), size=(*case.size[:-1], case.size[-1] + 1))


def engines_of(choices: Sequence[Choice]) -> list[Engine]:
    return list(dict.fromkeys(choice.engine for choice in choices))


def held_to(choices: Sequence[Choice], outcomes: list[Outcome], when: str) -> list[Outcome]:
    """An engine that was chosen may not decline."""
    for outcome in outcomes:
        judgement, declined = outcome.judgement, outcome.declined
        if declined and not declined.out_of_memory:
            judgement.end_with(Fault(Verdict.ERROR, declined.reason), outcome.engine.operation)
        if judgement.failed:
            by = (f"{c.api} {c.method}" for c in choices if c.engine == outcome.engine)
            judgement.reasons.append(f"It was chosen by {' and '.join(by)}{when}.")
    return outcomes


def regrets(choices: Sequence[Choice]) -> dict[str, dict[str, Any]]:
    """Per pass and API: both choices, and the heuristic's time over the best."""
    passes: dict[str, dict[str, Any]] = {}
    for choice in choices:
        engine = choice.engine
        both = passes.setdefault(engine.operation or "", {}).setdefault(choice.api, {})
        keys = {"engine": engine.name, "knobs": dict(engine.knobs)}
        both[choice.method] = keys | {"seconds": figure(choice.seconds)}
    for both in (both for apis in passes.values() for both in apis.values()):
        get, find = both["get"], both["find"]
        is_same = (get["engine"], get["knobs"]) == (find["engine"], find["knobs"])
        both["regret"] = 1.0 if is_same else figure(max(get["seconds"] / find["seconds"], 1.0))
    return passes
