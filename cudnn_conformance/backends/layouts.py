"""Fitting a spatial case to a framework: the order of its axes, its rank and its padding."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..cases import Case, Padding, Shape, SpatialCase, Tensors
from ..cases.base import PER_AXIS_DEFAULTS

Spatial = TypeVar("Spatial", bound=SpatialCase)
UNIT_AXIS = {"size": 1, "kernel": 1, **PER_AXIS_DEFAULTS}


def to_layout(tensor: np.ndarray, channels_last: bool) -> np.ndarray:
    """A channels-first tensor with its axes in the order of its memory."""
    move = channels_last and tensor.ndim > 2
    return np.ascontiguousarray(np.moveaxis(tensor, 1, -1) if move else tensor)


def in_memory_order(case: Case, tensors: Tensors) -> Tensors:
    return {name: t.transpose(case.memory_order(name, t.ndim)) for name, t in tensors.items()}


def from_memory_order(case: Case, name: str, axes: int) -> Shape:
    """The permutation that undoes it."""
    return tuple(map(case.memory_order(name, axes).index, range(axes)))


def from_layout(tensor: np.ndarray, channels_last: bool) -> np.ndarray:
    return np.moveaxis(tensor, -1, 1) if channels_last and tensor.ndim > 2 else tensor


def in_layout(case: SpatialCase, batch: Any, channel: Any, space: tuple[Any, ...]) -> Any:
    return (batch, *space, channel) if case.channels_last else (batch, channel, *space)


def at_least_2d(case: Spatial) -> Spatial:
    if case.rank > 1:
        return case
    fields = (field for field in UNIT_AXIS if field in case.words)
    widened: dict[str, Any] = {field: (UNIT_AXIS[field], *getattr(case, field)) for field in fields}
    return replace(case, **widened)


def split_padding(pad: Padding) -> tuple[Shape, Padding]:
    """The part that is equal on both sides, which cuDNN is given, and what remains."""
    both = tuple(max(min(sides), 0) for sides in pad)
    return both, tuple((b - p, a - p) for (b, a), p in zip(pad, both, strict=True))


def has_padding(pad: Padding) -> bool:
    return any(map(any, pad))


def pads_like_same(size: Shape, span: Shape, stride: Shape, pad: Padding) -> bool:
    """Whether `padding="SAME"` puts the windows where `pad` does."""

    def matches(size: int, span: int, stride: int, pad: tuple[int, int]) -> bool:
        steps = (size + sum(pad) - span) // stride
        overhang = max(steps * stride + span - size, 0)
        return span <= size and steps == (size - 1) // stride and pad[0] == overhang // 2

    return has_padding(pad) and all(map(matches, size, span, stride, pad))
