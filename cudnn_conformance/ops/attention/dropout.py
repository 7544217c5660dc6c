"""Dropout is judged on the mask that the kernel really drew, which its output gives away."""

from collections.abc import Callable

import numpy as np

from ...cases import Tensors
from .case import Attention

PROBE = 256  # keeps the smallest weight far from underflow
THRESHOLD_STEP = 1 / 256  # kernels compare as little as one random byte with the rate
DEVIATIONS = 10  # neighbouring pairs overlap, so this is about 6 true ones


def recovered(
    case: Attention, inputs: Tensors, forward: Callable[[Tensors], np.ndarray]
) -> Tensors:
    """With level logits, and one key for each channel of the values, y shows which keys stay."""
    keep = np.zeros((case.n, case.heads, case.q, case.kv), bool)
    level = {name: t if name == "mask" else np.zeros_like(t) for name, t in inputs.items()}
    for first in range(0, case.kv, case.dv):
        count, v = min(case.dv, case.kv - first), np.zeros_like(level["v"])
        v[:, :, first + np.arange(count), np.arange(count)] = PROBE
        keep[..., first : first + count] = forward(level | {"v": v})[..., :count] != 0
    return {"keep": keep}


def rates(case: Attention, inputs: Tensors, keep: np.ndarray) -> np.ndarray:
    """The share of weights dropped, and then that of neighbours that differ, along each axis.

    The rows are what was found, what is right, and the bound.
    """
    (first, end), keys, rate = case.key_range, np.arange(case.kv), case.dropout
    sees = (first <= keys) & (keys < end) & case.is_live & inputs.get("mask", True)
    sees = np.broadcast_to(sees, keep.shape)
    samples = [(~keep, sees, rate)]
    for axis in range(keep.ndim):
        kept, seen = np.moveaxis(keep, axis, 0), np.moveaxis(sees, axis, 0)
        samples.append((kept[1:] != kept[:-1], seen[1:] & seen[:-1], 2 * rate * (1 - rate)))
    columns = []
    for happened, counted, chance in samples:
        count = max(int(np.count_nonzero(counted)), 1)
        by_chance = DEVIATIONS * (np.sqrt(chance * (1 - chance) / count) + 1 / count)
        found = np.count_nonzero(happened & counted) / count
        columns.append((found, chance, by_chance + 2 * THRESHOLD_STEP))
    return np.array(columns).T
