"""The trials of a folded batch norm, whose statistics count each element as often as it repeats."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.random import Generator

from ...cases import Tensors, fold_of, periodic
from ...cases.sampling import Once, crossings, fold_index
from ...numerics import Assignment, Fill, Problem, Reference, Trial, generator
from ...numerics.folded import dense_trial, sparse_trial
from ...numerics.rounding import accumulation
from .case import BNorm

LARGEST_DEVIATION = 2**12
SPIKES = 16  # in a channel, besides those at the crossings


@dataclass(frozen=True)
class SpikeTrial(Trial):
    """Any part of a repeating x has the statistics of the whole. These rest on a few elements."""

    label = "spike"
    needless_passes = ("bwd",)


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
    expected = problem.expected
    limits = {n: summing * r if n.startswith("new_") else np.inf for n, r in expected.items()}
    return SpikeTrial(given, problem, limits)


def summable(dy: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Repeats do not cancel, and dx needs the sum of dy, which a kernel may hold in fp16."""
    deviation = np.sqrt(((counts * dy) ** 2).sum((0, *range(2, dy.ndim))).max())
    excess = max(math.ceil(math.log2(deviation / LARGEST_DEVIATION)), 0)
    return np.ldexp(dy, -excess)


def with_dy_once(solve: Reference, counts: np.ndarray, dy: np.ndarray, **inputs: Any) -> Tensors:
    results = solve(dy=dy / counts, **inputs)
    return results | {"dbias": dy.sum((0, *range(2, dy.ndim)))}  # exact on integers


def counted_trials(given: Assignment, fill: Fill, inputs: Tensors) -> Iterator[Trial]:
    case, axes = given.case, fold_of(given.case).axes
    counts = reduce(np.multiply.outer, [axis.counts for axis in axes["x"]])
    solve = partial(given.solve, counts=counts)
    dense = summable(periodic(inputs["dy"], axes["dy"]), counts)
    yield dense_trial(given, fill, inputs | {"dy": dense}, solve)
    if case.training and fill is Fill.REAL:
        yield spike_trial(case, inputs, solve, generator(case, "spikes", given.seed))
    yield sparse_trial(given, fill, inputs, partial(with_dy_once, solve, counts))
