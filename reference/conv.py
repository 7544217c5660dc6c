"""Convolution (cross-correlation) as matrix products over unfolded windows.

Filters are (output channel, input channel within the group, *taps).
"""

import math
from collections.abc import Sequence

import numpy as np

from .windows import Window, slabs

ELEMENTS_PER_TAP = 1 << 13  # with fewer, adding a tap would cost more in Python than in NumPy


def conv(
    x: np.ndarray,
    w: np.ndarray,
    dy: np.ndarray | None = None,
    b: np.ndarray | None = None,
    z: np.ndarray | None = None,
    *,
    stride: Sequence[int],
    pad: Sequence[tuple[int, int]],
    dilation: Sequence[int],
    groups: int,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> dict[str, np.ndarray]:
    """Without dy, only y. That alone may add a residual z, and be clipped as by a relu."""
    window = Window(w.shape[2:], stride, pad, dilation)
    if dy is None:
        bias = 0 if b is None else np.expand_dims(b, (0, *range(2, x.ndim)))
        y = forward(x, w, window, groups) + bias + (0 if z is None else z)
        return {"y": np.clip(y, *limits)}
    results = {
        "y": forward(x, w, window, groups),
        "dx": data_gradient(dy, w, window, groups, x.shape),
        "dw": filter_gradient(x, dy, window, groups).reshape(w.shape),
    }
    return with_bias(results, b, dy)


def forward(x: np.ndarray, w: np.ndarray, window: Window, groups: int) -> np.ndarray:
    view = window.view(window.padded(x))
    filters = w.reshape(groups, len(w) // groups, -1)
    y = np.empty((len(x), len(w), *view.shape[2 : x.ndim]))
    for slab in slabs(view, at_least=w.size):
        y_slab = y[slab].swapaxes(0, 1)
        y_slab[...] = (filters @ unfolded(view[slab], window, groups)).reshape(y_slab.shape)
    return y


def data_gradient(
    dy: np.ndarray, w: np.ndarray, window: Window, groups: int, shape: Sequence[int]
) -> np.ndarray:
    if (back := window.reversed()) and len(w) <= shape[1]:  # spares the slow adding of taps
        by_group = np.flip(w, window.tap_axes).reshape(groups, -1, *w.shape[1:])
        return forward(dy, by_group.swapaxes(1, 2).reshape(shape[1], -1), back, groups)

    dx = window.zeros(shape)
    view = window.view(dx)
    filters = w.reshape(groups, len(w) // groups, -1)
    # With one output channel in a group nothing is summed, and a matrix product would be slow.
    product = np.multiply if len(w) == groups else np.matmul
    for slab in slabs(view, at_least=max(w.size, ELEMENTS_PER_TAP * math.prod(window.kernel))):
        columns = product(filters.mT, grouped(dy[slab], groups))
        by_tap = columns.reshape(-1, *window.kernel, len(dy[slab]), *dy[slab].shape[2:])
        window.add(view[slab], np.moveaxis(by_tap, *window.unfolding[::-1]))
    return window.cropped(dx)


def filter_gradient(x: np.ndarray, dy: np.ndarray, window: Window, groups: int) -> np.ndarray:
    view = window.view(window.padded(x))
    channels, filters = x.shape[1] // groups, dy.shape[1]
    dw = np.zeros((groups, filters // groups, channels * math.prod(window.kernel)))
    for slab in slabs(view, at_least=dw.size):
        dw += grouped(dy[slab], groups) @ unfolded(view[slab], window, groups).mT
    return dw


def with_bias(
    results: dict[str, np.ndarray], b: np.ndarray | None, dy: np.ndarray
) -> dict[str, np.ndarray]:
    if b is None:
        return results
    other_axes = (0, *range(2, dy.ndim))
    return results | {"y": results["y"] + np.expand_dims(b, other_axes), "db": dy.sum(other_axes)}


def unfolded(view: np.ndarray, window: Window, groups: int) -> np.ndarray:
    """One column per window: (group, channel and tap, sample and position)."""
    terms = view.shape[1] // groups * math.prod(window.kernel)
    return np.moveaxis(view, *window.unfolding).reshape(groups, terms, -1)


def grouped(y: np.ndarray, groups: int) -> np.ndarray:
    """(group, channel, sample and position)."""
    return y.swapaxes(0, 1).reshape(groups, y.shape[1] // groups, -1)
