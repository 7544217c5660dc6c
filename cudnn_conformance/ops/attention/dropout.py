"""Dropout is judged on the mask that the kernel really drew, which its output gives away."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ...cases import Shape, Tensors
from .case import Attention

PROBE = 256  # keeps the smallest weight far from underflow
THRESHOLD_STEP = 1 / 256  # kernels compare as little as one random byte with the rate
DEVIATIONS = 10  # neighbouring pairs overlap, so this is about 6 true ones
# By axis, the distances at which weights are compared: neighbours, and a tile apart.
LAGS = (*((axis, 1) for axis in range(4)), *product((2, 3), (16, 64, 256)))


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
    """A column for each statistic. The rows are what was found, what is right, and the bound."""
    (first, end), keys, rate = case.key_range, np.arange(case.kv), case.dropout
    sees = (first <= keys) & (keys < end) & case.is_live & inputs.get("mask", True)
    sees = np.broadcast_to(sees, keep.shape)
    # A key or a query that the kernel loses looks dropped, so each also counts by itself.
    columns = [least_likely(~keep, sees, rate, over) for over in (None, (1, 2), (1, 3))]
    for axis, lag in LAGS:
        kept, seen = np.moveaxis(keep, axis, 0), np.moveaxis(sees, axis, 0)
        differ, both = kept[lag:] != kept[:-lag], seen[lag:] & seen[:-lag]
        columns.append(least_likely(differ, both, 2 * rate * (1 - rate), None))
    return np.array(columns).T


def least_likely(
    happened: np.ndarray, counted: np.ndarray, chance: float, over: Shape | None
) -> tuple[float, float, float]:
    """Of the shares along these axes, the one that comes nearest to its bound."""
    count = np.maximum(counted.sum(over), 1).ravel()
    found = (happened & counted).sum(over).ravel() / count
    bound = DEVIATIONS * (np.sqrt(chance * (1 - chance) / count) + 1 / count) + 2 * THRESHOLD_STEP
    worst = np.argmax(abs(found - chance) / bound)
    return found[worst], chance, bound[worst]
