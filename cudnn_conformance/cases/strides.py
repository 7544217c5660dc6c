"""Where the elements of a tensor lie in memory."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from .base import Shape

ROW_GAP = 8  # elements, so that a row which was aligned for tensor cores still is


def strides_in(innermost_first: Sequence[int], shape: Sequence[int]) -> Shape:
    steps = accumulate((shape[axis] for axis in innermost_first), mul, initial=1)
    return tuple(step for _, step in sorted(zip(innermost_first, steps, strict=False)))


def strides_in_order(shape: Sequence[int], order: Sequence[int], padded: bool = False) -> Shape:
    """From the outermost axis. If padded, a gap follows each row and each outer axis."""
    gaps = (padded * (ROW_GAP if axis == order[-1] else 1) for axis in range(len(shape)))
    return strides_in(order[::-1], [size + gap for size, gap in zip(shape, gaps, strict=True)])


def strides_for(shape: Sequence[int], channels_last: bool, padded: bool = False) -> Shape:
    """The shape has channels first."""
    order = [0, *range(2, len(shape)), 1] if channels_last else range(len(shape))
    return strides_in_order(shape, order, padded)
