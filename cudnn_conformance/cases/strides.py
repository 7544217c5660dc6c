"""Where the elements of a tensor lie in memory."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from .base import Shape


def axes_in_memory(rank: int, channels_last: bool) -> list[int]:
    """Of a tensor whose shape has channels first, the innermost first."""
    return [1, *range(rank - 1, 1, -1), 0] if channels_last else [*reversed(range(rank))]


def strides_in(innermost_first: Sequence[int], shape: Sequence[int]) -> Shape:
    steps = accumulate((shape[axis] for axis in innermost_first), mul, initial=1)
    return tuple(step for _, step in sorted(zip(innermost_first, steps, strict=False)))


def packed_strides(shape: Sequence[int], channels_last: bool) -> Shape:
    return strides_in(axes_in_memory(len(shape), channels_last), shape)
