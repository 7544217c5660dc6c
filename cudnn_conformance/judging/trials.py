"""A trial: one fill of a case, with the answers it should give."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ..cases import Case, Tensors
from ..cases.fills import Fill, fills_of, generator, make_inputs
from .bounds import Bounds, bounds
from .rounding import Problem, Reference


@dataclass(frozen=True)
class Trial:
    inputs: Tensors  # as the backend gets them
    problem: Problem
    bounds: Bounds

    @property
    def fill(self) -> Fill:
        return self.problem.fill

    @property
    def label(self) -> str:
        return self.problem.fill

    @property
    def expected(self) -> Tensors:
        return self.problem.expected


@lru_cache(maxsize=1)  # the backends take each case one after another
def trials_of(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    solve = partial(reference, **case.parameters)
    trials = []
    for fill in fills_of(case):
        inputs = make_inputs(case, fill, seed)
        exact = {name: tensor.astype(np.float64) for name, tensor in inputs.items()}
        problem = Problem(fill, exact, solve, generator(case, "noise", seed))
        trials.append(Trial(inputs, problem, bounds(case, problem)))
    return tuple(trials)
