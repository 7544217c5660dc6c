"""One case on a sound backend, and then with each fault, before every rule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cudnn_conformance.backends import torch as backend
from cudnn_conformance.backends.common import file_for
from cudnn_conformance.cases import Case, Tensors
from cudnn_conformance.checks import Check, Context
from cudnn_conformance.checks.judge import judge
from cudnn_conformance.numerics.fills import Fill, generator
from cudnn_conformance.ops.attention.case import Attention
from cudnn_conformance.workers.messages import Execution, PassResult
from suites.references import REFERENCES

from .attention_rules import AttentionRules
from .faults import FAULTS, Fault, Launch, kind_of
from .rules import OURS, objecting_peers

# A change is beyond rounding if it is so many times the sound kernel's largest error in a tensor.
BEYOND_ROUNDING = 10

Key = tuple[str, str, str]  # a fault, an op and a type


@dataclass(frozen=True)
class Sighting:
    is_beyond_rounding: bool
    caught_by: set[str]


def by_pass(case: Case, inputs: Tensors) -> list[Tensors]:
    return [fetch() for fetch in file_for(backend.__name__, case).run(case, inputs)]


def kernel(case: Case, inputs: Tensors) -> Tensors:
    return {name: t for tensors in by_pass(case, inputs) for name, t in tensors.items()}


class Bench:
    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.seed = case, seed
        self.trials = Check(case, REFERENCES[case.op]).trials(Context(None, seed, timeout=0))
        self.names = [list(tensors) for tensors in by_pass(case, self.trials[0].inputs)]
        self.sound = [kernel(case, trial.inputs) for trial in self.trials]
        pairs = zip(self.trials, self.sound, strict=True)
        self.answered = [trial.as_run(right)[0] for trial, right in pairs]
        self.attention_rules = None
        if isinstance(case, Attention) and not case.is_sampled:
            self.normal = case.fills.index(Fill.REAL)
            trial = self.answered[self.normal]
            self.attention_rules = AttentionRules(case, trial.problem.inputs, trial.expected)

    @property
    def is_false_alarm(self) -> bool:
        return OURS in self.objecting([{}] * len(self.trials))

    def sighting(self, fault: Fault) -> Sighting:
        rng = generator(self.case, fault.name, self.seed)
        attempts = [list(self.spoiled(fault, rng)) for _ in range(fault.attempts)]
        attempts = [fills for fills in attempts if any(fills)]
        return Sighting(
            any(map(self.is_beyond_rounding, attempts)),
            {rule for fills in attempts for rule in self.objecting(fills)},
        )

    def spoiled(self, fault: Fault, rng: np.random.Generator) -> Iterator[Tensors]:
        """For each fill, the results that differ from the sound ones."""
        earlier = None
        for trial, right in zip(self.trials, self.sound, strict=True):
            launch = Launch(kernel, self.case, trial.inputs, right, earlier, rng)
            with np.errstate(all="ignore"):
                wrong = {n: self.case.storage(n).rounded(t) for n, t in fault.spoil(launch).items()}
            yield {n: t for n, t in wrong.items() if not np.array_equal(t, right[n])}
            earlier = replace(launch, earlier=None)

    def objecting(self, spoiled: list[Tensors]) -> set[str]:
        """The peers see only what was spoiled, so that a false alarm does not count as a catch."""
        results = [
            PassResult(index, name, {n: (right | wrong)[n] for n in names}, [])
            for index, (right, wrong) in enumerate(zip(self.sound, spoiled, strict=True))
            for name, names in zip(self.case.passes, self.names, strict=True)
        ]
        failed = judge(self.case, self.trials, Execution(results), on_gpu=False).failed
        peers = objecting_peers(self.case, zip(spoiled, self.answered, strict=True))
        if self.attention_rules:
            peers |= self.attention_rules.objecting(spoiled[self.normal])
        return peers | {OURS} if failed else peers

    def is_beyond_rounding(self, spoiled: list[Tensors]) -> bool:
        """By a measure that owes nothing to the judge's bounds."""
        for trial, right, wrong in zip(self.answered, self.sound, spoiled, strict=True):
            for name in wrong.keys() & trial.expected.keys():
                actual, expected = wrong[name], trial.expected[name]
                last_place = self.case.storage(name).unit * abs(expected).max()
                honest = max(abs(right[name] - expected).max(), last_place)
                if not abs(actual - expected).max() <= BEYOND_ROUNDING * honest:
                    return True
        return False


def sightings(case: Case, seed: int) -> dict[Key, Sighting]:
    bench = Bench(case, seed)
    if bench.is_false_alarm:
        raise AssertionError(f"a false alarm: {case}")
    return {
        (f.name, kind_of(case), case.dtype): bench.sighting(f) for f in FAULTS if f.touches(case)
    }
