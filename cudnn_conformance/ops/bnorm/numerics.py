"""A batch norm's inputs and bounds. docs/judging.md derives them."""

import math

import numpy as np
from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.fills import MAX_REAL_TERMS, signs, term_limit, thin, values
from ...numerics.rounding import ROUNDINGS, accumulation, exact_while_it_fits, underflow
from .case import BNorm

LANES = 256  # the fewest partial sums in which a GPU adds up a channel


def draw_bnorm(case: BNorm, fill: Fill, rng: Generator) -> Tensors:
    x, dy = (values(case.input_shapes["x"], fill, rng) for _ in range(2))
    axes = (0, *range(2, x.ndim))
    deviation = np.ones(case.c)
    if fill is Fill.INTEGER:
        by_channel = x.reshape(case.n, case.c, -1)
        by_channel[0, :, 0], by_channel[-1, :, -1] = 1, -1  # no constant channel
        if case.values_per_channel > MAX_REAL_TERMS:
            x = rng.standard_normal(x.shape)  # equal squares would all round the same way in a sum
        density = term_limit(case, fill) / case.values_per_channel
        thin(dy, density, rng, ends=(1, case.c, *[1] * case.rank))
    else:
        # Epsilon matters only where the variance is near it.
        deviation = rng.uniform(0.5, 2, case.c)
        least = 2**-9 if case.dtype == "fp16" else 0  # or dx would overflow
        deviation[::3] *= max(math.sqrt(case.eps), least)
        if case.values_per_channel > 1:
            x = (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)
        x = (x + np.expand_dims(rng.uniform(-1, 1, case.c), axes)) * np.expand_dims(deviation, axes)
    return {
        "x": x,
        "scale": signs((case.c,), rng) * rng.uniform(0.5, 2, case.c),
        "bias": rng.standard_normal(case.c),
        "running_mean": deviation * rng.uniform(-1, 1, case.c),
        "running_var": deviation**2 * rng.uniform(0.5, 2, case.c),
        "dy": dy,
    }


def bnorm_bounds(case: BNorm, problem: Problem) -> Bounds:
    """Each result is bounded by the size of its terms before they cancel. For any arrays."""
    axes = (0, *range(2, case.rank + 2))
    count, unit = case.values_per_channel, case.precision.storage.unit
    x, dy = problem.inputs["x"], problem.inputs["dy"]
    scale, bias, running_mean, running_var = (
        abs(problem.inputs[name].reshape(1, -1, *[1] * case.rank))
        for name in ("scale", "bias", "running_mean", "running_var")
    )

    def mean(tensor: np.ndarray) -> np.ndarray:
        return tensor.mean(axes, keepdims=True)

    shift = mean(abs(x)) if case.training else running_mean
    deviation = ((mean((x - mean(x)) ** 2) if case.training else running_var) + case.eps) ** 0.5
    normalised = (abs(x) + shift) / deviation
    corrections = mean(abs(dy)) + normalised * mean(abs(dy) * normalised) if case.training else 0
    per_element = {
        "y": scale * normalised + bias,
        "dx": scale / deviation * (abs(dy) + corrections),
    }
    per_channel = {
        "dscale": ((dy * normalised) ** 2).sum(axes) ** 0.5,
        "dbias": (dy**2).sum(axes) ** 0.5,
        "new_mean": running_mean + case.momentum * mean(abs(x)),
        "new_var": running_var + case.momentum * mean(x**2) * count / max(count - 1, 1),
    }

    limits: Bounds = {}
    for name, expected in problem.expected.items():
        is_sum = name in per_channel
        terms = per_channel[name].ravel() + abs(expected) if is_sum else per_element[name]
        summing = accumulation(case, count if is_sum or case.training else 1)
        if problem.fill is Fill.GIVEN and (is_sum or case.training):
            summing += count / LANES * case.precision.accumulator.unit  # equal terms round alike
        # Running statistics never pass through the case's type, and small integers fit it.
        unrounded = name.startswith("new_") or (name == "dbias" and problem.fill is Fill.INTEGER)
        rounding = 0 if unrounded else ROUNDINGS * unit
        limits[name] = (rounding + summing) * terms + underflow(case, name)
    if problem.fill is Fill.INTEGER:
        limits["dbias"] += exact_while_it_fits(problem.expected["dbias"], unit)
    return limits
