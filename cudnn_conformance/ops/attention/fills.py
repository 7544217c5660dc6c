"""The inputs of an attention. docs/attention.md says what each fill shows."""

import math

import numpy as np
from numpy.random import Generator

from ...cases import Shape, Tensors
from ...numerics import Fill
from ...numerics.fills import signs
from .case import Attention

SHIFT = 120  # e to this power overflows fp32, and to its negative underflows
SHIFTS = {Fill.HIGH: 1, Fill.LOW: -1}
NEGLIGIBLE = -60  # a bias that leaves a key no weight
SHARE_ALLOWED = 0.7  # by a mask


def draw_attention(case: Attention, fill: Fill, rng: Generator) -> Tensors:
    tensors = level(case, rng) if fill is Fill.LEVEL else normal(case, SHIFTS.get(fill, 0), rng)
    if case.mask:
        tensors["mask"] = some_keys(case, case.shapes["mask"], rng)
    if case.is_sampled:
        tensors["dy"][~some_queries(case, rng)] = 0  # so the sums over queries stay exact
    return tensors


def some_queries(case: Attention, rng: Generator) -> np.ndarray:
    """One of each stretch at random, and those at the ends and at the edge of the padding."""
    starts = np.arange(0, case.q, case.stretch)
    ends, size = np.minimum(starts + case.stretch, case.q), (case.n, case.heads, len(starts))
    chosen = np.zeros((case.n, case.heads, case.q), bool)
    np.put_along_axis(chosen, rng.integers(starts, ends, size), True, 2)
    chosen[..., [0, -1]] = True
    for sample, (queries, _) in enumerate(case.lengths):
        chosen[sample, :, queries - 1 : queries + 1] = True
    return chosen


def normal(case: Attention, shift: int, rng: Generator) -> Tensors:
    shapes = (pair for pair in case.shapes.items() if pair[0] != "mask")
    tensors = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes}
    for name, sign in (("q", shift), ("k", 1)):
        tensors[name] *= math.sqrt(case.logit_deviation / (case.factor * math.sqrt(case.d)))
        if shift:  # the first channel adds the same to every logit
            tensors[name][..., 0] = sign * math.sqrt(SHIFT / case.factor)
    return tensors


def level(case: Attention, rng: Generator) -> Tensors:
    """Every logit is zero, and the values of any run of keys add up to -1, 0 or 1."""
    shapes = case.shapes
    steps = rng.integers(2, size=(case.n, case.kvheads, case.kv + 1, case.dv), dtype=np.int8)
    steps[..., 0] = np.arange(case.kv + 1) % 2  # so that no key's value is all zeros
    tensors = {
        "q": stripes(shapes["q"], range(0, case.d, 2), rng),
        "k": stripes(shapes["k"], range(1, case.d, 2), rng),
        "v": np.diff(steps, axis=2).astype(np.float32),
        "dy": stripes(shapes["dy"], range(case.dv), rng),
    }
    if case.bias:
        tensors["bias"] = NEGLIGIBLE * (~some_keys(case, shapes["bias"], rng)).astype(np.float32)
    return tensors


def stripes(shape: Shape, channels: range, rng: Generator) -> np.ndarray:
    """Each position has 1 or -1 in one of these channels, by turns."""
    tensor, positions = np.zeros(shape, np.float32), np.arange(shape[2])
    if channels:
        tensor[:, :, positions, np.resize(channels, shape[2])] = signs(shape[:3], rng)
    return tensor


def some_keys(case: Attention, shape: Shape, rng: Generator) -> np.ndarray:
    """Random, but every query keeps the last key that it could see. Every third has only a few."""
    allowed = rng.random(shape, np.float32) < SHARE_ALLOWED
    allowed[:, :, 2::3, : case.kv * 3 // 4] = False  # whole tiles, as left padding does
    for sample, last in enumerate(case.key_range[1][:, 0, :, 0] - 1):
        samples = sample % shape[0] if case.ragged else slice(None)
        allowed[samples, :, np.arange(case.q), last] = True
    return allowed
