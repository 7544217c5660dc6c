"""The trials of a folded case, which the reference solves in its small form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from ..cases import BNorm, Case, Tensors
from ..cases.fills import fills_of, generator, make_inputs
from ..cases.folding import fold_of, periodic
from ..cases.sampling import Once, crossings, fold_index
from .bounds import bounds
from .rounding import Problem, Reference
from .trial import Trial

SUMS_OVER_POSITIONS = ("dw", "db", "dscale", "dbias")


@dataclass(frozen=True)
class SparseTrial(Trial):
    """With dy in one repeat alone, a sum over all positions is the small case's, term for term."""

    @property
    def label(self) -> str:
        return f"sparse {self.fill}"


def folded_trials(case: Case, reference: Reference, seed: int) -> Iterator[Trial]:
    axes, solve = fold_of(case).axes, partial(reference, **case.parameters)

    def trial(kind: type[Trial], inputs: Tensors, solve: Reference, unjudged: Any) -> Trial:
        exact = {name: np.asarray(tensor, np.float64) for name, tensor in inputs.items()}
        problem = Problem(fill, exact, solve, generator(case, "noise", seed))
        return kind(inputs, problem, bounds(case, problem) | dict.fromkeys(unjudged, np.inf))

    solve_sparse = solve
    if isinstance(case, BNorm):
        counts = reduce(np.multiply.outer, [axis.counts for axis in axes["x"]])
        solve = partial(solve, counts=counts)
        solve_sparse = partial(with_dy_once, solve, counts)
    for fill in fills_of(case):
        inputs = make_inputs(case, fill, seed)
        inputs["x"] = periodic(inputs["x"], axes["x"])
        if len(case.input_shapes) > 1:
            dy = inputs["dy"].copy()
            places = fold_index(axes["dy"], crossings(axes["dy"], case.storage("dy").itemsize, 1))
            dy[places] += dy[places] == 0
            yield trial(SparseTrial, inputs | {"dy": dy.view(Once)}, solve_sparse, ["dx"])
        inputs["dy"] = periodic(inputs["dy"], axes["dy"])
        yield trial(Trial, inputs, solve, SUMS_OVER_POSITIONS)


def with_dy_once(solve: Reference, counts: np.ndarray, dy: np.ndarray, **inputs: Any) -> Tensors:
    results = solve(dy=dy / counts, **inputs)
    return results | {"dbias": dy.sum((0, *range(2, dy.ndim)))}  # exact on integers
