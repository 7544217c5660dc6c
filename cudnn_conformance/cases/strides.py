"""Where the elements of a tensor lie in memory."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from .base import Shape

ROW_GAP = 8  # elements, so that a row which was aligned for tensor cores still is


def strides_in(innermost_first: Sequence[int], shape: Sequence[int]) -> Shape:
    steps = accumulate((shape[axis] for axis in innermost_first), mul, initial=1)
    return tuple(step for _, step in sorted(zip(innermost_first, steps, strict=False)))


def strides_for(shape: Sequence[int], channels_last: bool, padded: bool = False) -> Shape:
    """The shape has channels first. If padded, a gap follows each row and each outer axis."""
    order = [1, *range(len(shape) - 1, 1, -1), 0] if channels_last else range(len(shape))[::-1]
    gaps = (padded * (ROW_GAP if axis == order[0] else 1) for axis in range(len(shape)))
    return strides_in(order, [size + gap for size, gap in zip(shape, gaps, strict=True)])
