"""The trials of a folded case, which the reference solves in its small form."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np
from numpy.random import Generator

from ..cases import BNorm, Case, Tensors
from ..cases.fills import Fill, generator, make_inputs
from ..cases.folding import fold_of, periodic
from ..cases.sampling import Once, crossings, fold_index
from .allowances import fills_for
from .bounds import bounds
from .rounding import Problem, Reference, accumulation
from .trial import Trial

SUMS_OVER_POSITIONS = ("dw", "db", "dscale", "dbias")
LARGEST_DEVIATION = 2**12
SPIKES = 16  # in a channel, besides those at the crossings


@dataclass(frozen=True)
class DenseTrial(Trial):
    """With dy in every repeat, a sum over all positions is too large to prove anything."""

    needless_passes = ("wgrad",)


@dataclass(frozen=True)
class SparseTrial(Trial):
    """With dy in one repeat alone, a sum over all positions is the small case's, term for term."""

    @property
    def label(self) -> str:
        return f"sparse {self.fill}"


@dataclass(frozen=True)
class SpikeTrial(Trial):
    """Any part of a repeating x has the statistics of the whole. These rest on a few elements."""

    needless_passes = ("bwd",)

    @property
    def label(self) -> str:
        return "spike"


def folded_trials(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    """cuDNN is heard during the last, which has every pass."""
    integer, *others = (trials_of_fill(case, reference, seed, fill) for fill in fills_for(case))
    return (*reversed([*integer]), *chain(*others))


def trials_of_fill(case: Case, reference: Reference, seed: int, fill: Fill) -> Iterator[Trial]:
    axes, solve = fold_of(case).axes, partial(reference, **case.parameters)
    inputs = make_inputs(case, fill, seed)
    inputs["x"] = periodic(inputs["x"], axes["x"])

    def trial(kind: type[Trial], dy: np.ndarray, solve: Reference, unjudged: Any) -> Trial:
        given = inputs | {"dy": dy}
        exact = {name: np.asarray(tensor, np.float64) for name, tensor in given.items()}
        problem = Problem(fill, exact, solve, generator(case, "noise", seed))
        return kind(given, problem, bounds(case, problem) | dict.fromkeys(unjudged, np.inf))

    dense, solve_sparse = periodic(inputs["dy"], axes["dy"]), solve
    if isinstance(case, BNorm):
        counts = reduce(np.multiply.outer, [axis.counts for axis in axes["x"]])
        dense, solve = summable(dense, counts), partial(solve, counts=counts)
        solve_sparse = partial(with_dy_once, solve, counts)
    yield trial(DenseTrial, dense, solve, SUMS_OVER_POSITIONS)

    if isinstance(case, BNorm) and case.training and fill is Fill.REAL:
        yield spike_trial(case, inputs, solve, generator(case, "spikes", seed))

    if len(case.input_shapes) > 1:  # it has weights
        sparse = inputs["dy"].copy()
        places = fold_index(axes["dy"], crossings(axes["dy"], case.storage("dy").itemsize, 1))
        sparse[places] += sparse[places] == 0
        yield trial(SparseTrial, sparse.view(Once), solve_sparse, ["dx"])


def spike_trial(case: BNorm, inputs: Tensors, solve: Reference, rng: Generator) -> Trial:
    axes, shape = fold_of(case).axes["x"], inputs["x"].shape
    is_spike = np.zeros(shape, bool)
    anywhere = [rng.integers(size, size=(SPIKES, case.c)) for size in shape]
    is_spike[anywhere[0], np.arange(case.c), *anywhere[2:]] = True
    is_spike[fold_index(axes, crossings(axes, case.storage("x").itemsize, 1))] = True
    x = case.storage("x").rounded(is_spike * rng.uniform(64, 128, shape))
    zeros = dict.fromkeys(("running_mean", "running_var"), np.zeros_like(inputs["bias"]))
    given = inputs | zeros | {"x": x.view(Once)}

    # One more sample, of zeros, stands for all the elements that the small case lacks.
    exact = {name: np.asarray(tensor, np.float64) for name, tensor in given.items()}
    for name in ("x", "dy"):
        exact[name] = np.concatenate([exact[name], np.zeros((1, *shape[1:]))])
    counts = np.ones_like(exact["x"])
    counts[-1] = case.values_per_channel / math.prod(shape[2:]) - shape[0]
    problem = Problem(Fill.REAL, exact, partial(solve, counts=counts), rng)
    summing = accumulation(case, case.values_per_channel)
    limits = {
        n: summing * r if n.startswith("new_") else np.inf for n, r in problem.expected.items()
    }
    return SpikeTrial(given, problem, limits)


def summable(dy: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Repeats do not cancel, and dx needs the sum of dy, which a kernel may hold in fp16."""
    deviation = np.sqrt(((counts * dy) ** 2).sum((0, *range(2, dy.ndim))).max())
    excess = max(math.ceil(math.log2(deviation / LARGEST_DEVIATION)), 0)
    return np.ldexp(dy, -excess)


def with_dy_once(solve: Reference, counts: np.ndarray, dy: np.ndarray, **inputs: Any) -> Tensors:
    results = solve(dy=dy / counts, **inputs)
    return results | {"dbias": dy.sum((0, *range(2, dy.ndim)))}  # exact on integers
