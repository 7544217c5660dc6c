"""The sliding window that convolution and pooling share, at any rank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SLAB_ELEMENTS = 1 << 18


@dataclass(frozen=True)
class Window:
    kernel: Sequence[int]
    stride: Sequence[int]
    pad: Sequence[tuple[int, int]]
    dilation: Sequence[int]

    @property
    def tap_axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.kernel), 0))

    @property
    def span(self) -> list[int]:
        return [(taps - 1) * gap + 1 for taps, gap in zip(self.kernel, self.dilation, strict=True)]

    @property
    def unfolding(self) -> tuple[Sequence[int], Sequence[int]]:
        """The move of axes that puts a view's channel and taps first."""
        return (1, *self.tap_axes), range(1 + len(self.kernel))

    def reversed(self) -> "Window | None":
        """The window that shows each input the outputs that it feeds, if there is one."""
        pad = [(n - 1 - a, n - 1 - b) for n, (a, b) in zip(self.span, self.pad, strict=True)]
        return replace(self, pad=pad) if max(self.stride) == 1 and np.min(pad) >= 0 else None

    def zeros(self, shape: Sequence[int]) -> np.ndarray:
        """Of that shape with its padding."""
        space = [size + sum(pad) for size, pad in zip(shape[2:], self.pad, strict=True)]
        return np.zeros((*shape[:2], *space))

    def padded(self, x: np.ndarray, value: float = 0.0) -> np.ndarray:
        if not any(map(any, self.pad)):
            return x
        padded = self.zeros(x.shape)
        padded.fill(value)
        self.cropped(padded)[...] = x
        return padded

    def cropped(self, padded: np.ndarray) -> np.ndarray:
        return padded[..., *(slice(before, -after or None) for before, after in self.pad)]

    def view(self, padded: np.ndarray) -> np.ndarray:
        """Every window, without a copy: (batch, channel, *positions, *taps)."""
        axes = tuple(range(2, padded.ndim))
        every = sliding_window_view(padded, self.span, axes, writeable=True)
        steps = (slice(None, None, step) for step in (1, 1, *self.stride, *self.dilation))
        return every[tuple(steps)]

    def taps(self, view: np.ndarray) -> Iterator[np.ndarray]:
        """What lies under each tap in turn: (batch, channel, *positions)."""
        return (view[..., *tap] for tap in np.ndindex(*self.kernel))

    def add(self, view: np.ndarray, values: np.ndarray) -> None:
        """`view += values`, a tap at a time because windows overlap."""
        for target, addend in zip(self.taps(view), self.taps(values), strict=True):
            target += addend


def slabs(view: np.ndarray, at_least: int = 0) -> Iterator[tuple[slice, slice, slice]]:
    """Cut a view by samples and rows, so that unfolding it takes bounded memory."""
    elements = max(SLAB_ELEMENTS, at_least)
    samples = max(1, elements // view[0].size)
    rows = max(1, elements // view[0, :, 0].size)
    for sample in range(0, view.shape[0], samples):
        for row in range(0, view.shape[2], rows):
            yield np.s_[sample : sample + samples, :, row : row + rows]
