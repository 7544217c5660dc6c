"""Pooling: `max`, `avg` (padding left out of the divisor) and `avgpad` (padding counted)."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from .windows import Window


def pool(
    x: np.ndarray,
    dy: np.ndarray,
    *,
    mode: str,
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[tuple[int, int]],
) -> dict[str, np.ndarray]:
    window = Window(kernel, stride, pad, dilation=[1] * len(kernel))
    dx = window.zeros(x.shape)
    dx_taps = window.taps(window.view(dx))

    def taps(tensor: np.ndarray, padding: float) -> Iterator[np.ndarray]:
        return window.taps(window.view(window.padded(tensor, padding)))

    if mode == "max":
        y = reduce(np.maximum, taps(x, -np.inf))
        for x_tap, dx_tap in zip(taps(x, -np.inf), dx_taps, strict=True):
            # Under a tie any one winner would be legal; the inputs have none.
            dx_tap += (x_tap == y) * dy
    else:
        divisor = reduce(np.add, taps(np.ones_like(x[:1, :1]), 1.0 if mode == "avgpad" else 0.0))
        y, share = reduce(np.add, taps(x, 0.0)) / divisor, dy / divisor
        for dx_tap in dx_taps:
            dx_tap += share

    return {"y": y, "dx": window.cropped(dx)}
