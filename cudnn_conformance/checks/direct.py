"""Checks that need cuDNN called directly: in unusual memory, and on one engine after another."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

from ..backends import BACKENDS
from ..backends.common import engines_for
from ..backends.direct import USUAL_MEMORY, Memory
from ..cases import Case
from ..libcudnn import Engine
from ..libcudnn.heuristics import MODES
from ..numerics import Trial, Verdict
from ..ops import OPS, planted_trials, trials_of
from ..workers.card import Postponed
from ..workers.messages import Fault, Invocation
from ..workers.worker import Worker
from .answers import Puzzle
from .base import Check, Context, twice_if_one
from .engine_judge import Outcome, summed
from .judge import Judgement
from .scope import ALL, concerns, includes, is_pin, sources
from .sweeping import NoEngineReached, Sweeper

ENGINES = engines_for.__module__, engines_for.__name__
ARRANGEMENTS = {
    "element-aligned": Memory(alignment=1),
    "16-byte-aligned": Memory(alignment=16),
    "padded-strides": Memory(padded=True),
    "no-workspace": Memory(workspace_limit=0),
    "some-workspace": Memory(workspace_limit=2**16),
    "unlimited-workspace": USUAL_MEMORY,
}


@dataclass(frozen=True)
class MemoryCheck(Check):
    """The engine that a framework would choose, in one of the arrangements."""

    arrangement: str = ""

    @property
    def suite(self) -> str:
        return "memory" if self.arrangement else self.case.op

    @property
    def variant(self) -> tuple[str, ...]:
        return (self.arrangement,) if self.arrangement else ()

    @property
    def memory(self) -> Memory:
        return ARRANGEMENTS.get(self.arrangement, USUAL_MEMORY)

    def applies_to(self, backend: str) -> bool:
        return BACKENDS[backend].is_direct


@dataclass(frozen=True)
class EngineCheck(MemoryCheck):
    scope: str = ALL
    suspects: tuple[Engine, ...] = ()  # a retry runs these alone

    @property
    def variant(self) -> tuple[str, ...]:
        return (*super().variant, self.scope if is_pin(self.scope) else f"{self.scope}-engines")

    def swept_case(self, operation: str | None = None) -> Case:
        return OPS[self.case.op].engines.as_swept(self.case, operation)

    def applies_to(self, backend: str) -> bool:
        return super().applies_to(backend) and concerns(self.scope, self.case)

    def retry_after(self, failure: Judgement) -> Check:
        return replace(self, suspects=tuple(engine for engine, _ in failure.failed_engines))

    def takes(self, engine: Engine) -> bool:
        return includes(self.scope, engine)

    def engines(self, worker: Worker, context: Context) -> tuple[list[Engine], list[Outcome]]:
        """Those on offer, and the heuristic modes that failed when they were asked."""
        offered: dict[Engine, Engine] = {}
        broken = []
        for source in sources(self.scope, self.case):
            if is_pin(self.scope) and includes(self.scope, source):
                return [source], []
            question = (worker.backend.module, self.swept_case(source.operation), self.memory)
            try:
                for engine in ask(worker, context, ENGINES, *question, source):
                    offered.setdefault(engine, engine).ranks.update(engine.ranks)
            except NoEngineReached as early:
                if source.name not in MODES or not early.is_cudnns_fault:
                    raise
                broken.append(Outcome(source))
                broken[-1].end_with(early.fault, self.case.passes_of(source.operation)[0])
        return list(filter(self.takes, offered)), [] if is_pin(self.scope) else broken

    @property
    def puzzle(self) -> Puzzle:
        return Puzzle(trials_of, self.swept_case(), self.reference)

    def trials_for(self, case: Case, context: Context) -> tuple[Trial, ...]:
        return twice_if_one(context.solver.trials(self.puzzle._replace(case=case), context.seed))

    def sweeper(self, worker: Worker, context: Context, case: Case) -> Sweeper:
        trials = self.trials_for(case, context)
        repeated = trials[-1:] * context.deterministic
        return Sweeper(worker, context, case, (*trials, *repeated), self.memory)

    def attempt(self, worker: Worker, context: Context) -> Judgement:
        try:
            return self.sweep(worker, context)
        except NoEngineReached as early:
            return early.judgement

    def sweep(self, worker: Worker, context: Context) -> Judgement:
        sweeper_of = cache(partial(self.sweeper, worker, context))
        if self in context.half_done:
            broken, by_case = context.half_done.pop(self)
        else:
            engines, broken = (
                (self.suspects, []) if self.suspects else self.engines(worker, context)
            )
            by_case = {c: sweeper_of(c).run_once(own) for c, own in self.by_case(engines).items()}
        if not by_case and not broken:
            reason = f"cuDNN offers no engine for {' and '.join(self.variant)}"
            return Judgement(Verdict.UNSUPPORTED, [reason], coverage={})
        try:
            by_case = {case: sweeper_of(case).with_room(own) for case, own in by_case.items()}
        except Postponed:
            context.half_done[self] = broken, by_case
            raise
        if not self.suspects:
            for case, own in by_case.items():
                sweeper_of(case).find_causes(own)
        return summed(self.case, [*broken, *chain(*by_case.values())])

    def by_case(self, engines: Iterable[Engine]) -> dict[Case, list[Engine]]:
        grouped: dict[Case, list[Engine]] = {}
        for engine in engines:
            grouped.setdefault(self.swept_case(engine.operation), []).append(engine)
        return grouped


@dataclass(frozen=True)
class NonFiniteCheck(EngineCheck):
    """The engines that promise to propagate NaN."""

    arrangement: str = "non-finite"

    @property
    def puzzle(self) -> Puzzle:
        return Puzzle(planted_trials, self.swept_case(), self.reference)

    def takes(self, engine: Engine) -> bool:
        return super().takes(engine) and "STRICT_NAN_PROP" in engine.notes


def on_engines(check: Check, scope: str) -> EngineCheck | None:
    """The same test on every engine in the scope, unless its point is which engine is chosen."""
    if isinstance(check, NonFiniteCheck):
        return replace(check, scope=scope) if is_pin(scope) else None
    if type(check) is MemoryCheck and "workspace" not in check.arrangement:
        return EngineCheck(check.case, check.reference, check.arrangement, scope)
    return EngineCheck(check.case, check.reference, scope=scope) if type(check) is Check else None


def ask(worker: Worker, context: Context, function: tuple[str, str], *arguments: Any) -> Any:
    if worker.closed:
        worker.start()
    answer = worker.ask(Invocation(*function, arguments), context.timeout)
    if isinstance(answer, Fault):
        worker.close_if_broken(context.timeout)
        raise NoEngineReached(answer)
    return answer
