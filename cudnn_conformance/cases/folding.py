"""A huge case as repeats of a small one. docs/judging.md says why their results repeat too."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from .base import Case, Shape, check_size
from .effort import BYTES_PER_ELEMENT, Effort
from .spatial import SpatialCase, WindowCase

# The reference's effort, in products: on a whole case at most, and on a folded one if it can be.
MOST_EFFORT = 2**36
FOLDED_EFFORT = 2**31
# Odd primes, so that no offset which wraps at a power of two lands on a repeat.
PERIODS = (65521, 8191, 1021, 251, 127, 61, 31, 19, 13, 11, 7, 5)
LAST_RESORT = 3


@dataclass(frozen=True)
class Axis:
    """A head, a period that repeats, and a tail. Folded, the period stands once."""

    size: int
    head: int = 0
    period: int = 1
    repeats: int = 1

    @property
    def folded_size(self) -> int:
        return self.size - (self.repeats - 1) * self.period

    @property
    def counts(self) -> np.ndarray:
        """How many indices each folded one stands for."""
        counts = np.ones(self.folded_size, np.int64)
        counts[self.head : self.head + self.period] = self.repeats
        return counts

    def fold(self, index: np.ndarray) -> np.ndarray:
        repeat = np.clip((index - self.head) // self.period, 0, self.repeats - 1)
        return index - self.period * repeat

    def unfold(self, index: Any, repeat: Any) -> np.ndarray:
        """`repeat` is below the index's count."""
        in_tail = index >= self.head + self.period
        return index + self.period * (repeat + in_tail * (self.repeats - 1))


Axes = tuple[Axis, ...]


@dataclass(frozen=True)
class Fold:
    case: SpatialCase  # the small one
    axes: dict[str, Axes]  # of the tensors that are shaped like x or y, channels first


def is_folded(case: Case) -> bool:
    if not isinstance(case, SpatialCase) or case.products <= MOST_EFFORT:
        return False
    return 2 * fold_of(case).case.products <= case.products


def is_repeated(case: Case, tensor: str) -> bool:
    return is_folded(case) and tensor in fold_of(case).axes


def as_drawn(case: Case) -> Case:
    """The case whose shapes the inputs have on the host."""
    return fold_of(case).case if is_folded(case) else case


def effort_as_drawn(case: Case) -> Effort:
    drawn = as_drawn(case)
    host_bytes = BYTES_PER_ELEMENT * sum(drawn.sizes.values())
    return Effort(case.products, drawn, drawn.products, host_bytes)


def judgeable(case: Case) -> Case:
    """Refuses a huge case that does not fold, as only the batch and the space repeat."""
    for what, elements in as_drawn(case).sizes.items():
        check_size(f"with its repeats left out, {what}", elements)
    return case


@lru_cache(maxsize=64)
def fold_of(case: Any) -> Fold:
    """With the longest period that the reference solves quickly."""
    for period in PERIODS:
        if (fold := folded(case, period)).case.products <= FOLDED_EFFORT:
            break
    return fold if fold.case.products <= MOST_EFFORT else folded(case, LAST_RESORT)


def folded(case: SpatialCase, period: int) -> Fold:
    batch = repeating(case.n, period)
    if isinstance(case, WindowCase):
        x, y = zip(*(under_windows(case, axis, period) for axis in range(case.rank)), strict=True)
    else:
        x = y = tuple(repeating(size, period) for size in case.size)
    small = replace(case, n=batch.folded_size, size=folded_shape(x))
    x, y = (batch, Axis(case.c), *x), (batch, Axis(case.output_shape[1]), *y)
    return Fold(small, {"x": x, "dx": x} | dict.fromkeys(case.like_y, y))


def repeating(size: int, period: int, margin: int = 0) -> Axis:
    repeats = (size - 2 * margin) // period
    return Axis(size, margin, period, repeats) if repeats > 1 else Axis(size)


def under_windows(case: WindowCase, axis: int, period: int) -> tuple[Axis, Axis]:
    """That axis of the input and of the output. Nothing that repeats is within reach of an end."""
    stride, is_transposed = case.stride[axis], case.slides_over_output
    period *= case.periods_together(axis)
    margin = math.ceil((case.span[axis] + max(case.pad[axis])) / stride) + 1
    space = case.windowed_shape[2 + axis]
    positions = (case.size if is_transposed else case.out)[axis]
    narrow, wide = repeating(positions, period, margin), Axis(space)
    if narrow.repeats > 1:
        wide = Axis(space, margin * stride, period * stride, narrow.repeats)
    return (narrow, wide) if is_transposed else (wide, narrow)


def folded_shape(axes: Axes) -> Shape:
    return tuple(axis.folded_size for axis in axes)


def periodic(tensor: np.ndarray, axes: Axes) -> np.ndarray:
    """Where windows reach from one repeat into the next, the head and the tail must repeat too."""
    for number, axis in enumerate(axes):
        if axis.head:
            indices = (np.arange(axis.folded_size) - axis.head) % axis.period + axis.head
            tensor = tensor.take(indices, number)
    return tensor
