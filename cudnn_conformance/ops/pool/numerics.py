"""A pooling's inputs and bounds. docs/judging.md derives them."""

import math

import numpy as np
from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.fills import term_limit, thin, values
from ...numerics.rounding import ROUNDINGS, accumulation, exact_while_it_fits, underflow
from .case import Pool


def draw_pool(case: Pool, fill: Fill, rng: Generator) -> Tensors:
    x = values(case.input_shapes["x"], fill, rng)
    dy = values(case.upstream_shapes["dy"], fill, rng)
    if case.mode == "max":
        # With every value negative, padding that counts as zero wins its window and shows.
        x = untied_magnitudes(case, rng) * (-1 if fill is Fill.INTEGER else np.sign(x))
        density = term_limit(case, fill) / case.sum_lengths["dx"]
        thin(dy, density, rng, ends=(case.n, case.c, *[1] * case.rank))
    return {"x": x, "dy": dy}


def untied_magnitudes(case: Pool, rng: Generator) -> np.ndarray:
    """Positive values of the case's type, all different within any one window."""
    taps = math.prod(case.kernel)
    levels = max(1, min(16, 1024 // taps))
    tile = rng.permutation(taps).reshape(case.kernel)
    tiled = tile[np.ix_(*map(np.mod, map(np.arange, case.size), case.kernel))]
    rank = tiled + taps * rng.integers(levels, size=case.input_shapes["x"])

    # Positive floats are ordered like their bit patterns, so different ranks stay different.
    storage = case.precision.storage
    one, sixteen = storage.to_bits(storage.rounded(np.array([1, 16]))).tolist()
    step = max(1, 2 * (sixteen - one) // (taps * levels) - 1)
    patterns = one + (rank - taps * levels // 2) * step
    return storage.from_bits(patterns).astype(np.float64)


def pool_bounds(case: Pool, problem: Problem) -> Bounds:
    unit = case.precision.storage.unit
    y, dx = problem.expected["y"], problem.expected["dx"]
    if case.mode == "max" and problem.fill is Fill.INTEGER:
        return {"y": 0.0, "dx": exact_while_it_fits(dx, unit)}

    x, dy = problem.inputs["x"], problem.inputs["dy"]
    magnitude = problem.reference(x=x if case.mode == "max" else abs(x), dy=abs(dy))
    summing = {name: accumulation(case, terms) for name, terms in case.sum_lengths.items()}
    y_bound = ROUNDINGS * unit * abs(y) + summing["y"] * magnitude["y"] + underflow(case, "y")
    # Overlapping windows may add their shares to dx one by one, rounding each time.
    roundings = ROUNDINGS + math.sqrt(case.sum_lengths["dx"])
    dx_bound = (roundings * unit + summing["dx"]) * magnitude["dx"]
    return {
        "y": 0.0 if case.mode == "max" else y_bound,
        "dx": dx_bound + case.sum_lengths["dx"] * underflow(case, "dx"),
    }
