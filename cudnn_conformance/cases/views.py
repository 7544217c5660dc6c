"""Tensors as programs really pass them: with the values of a packed one, but lying otherwise.

A backend uploads what `stored` gives, and hands the op what `taken` makes of it on the device.
Both work on tensors with their axes in the order of their memory.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .base import Case, Shape, Tensors

Arrays = dict[str, Any]  # of any framework


@dataclass(frozen=True)
class View:
    # A compiler copies any other view before cuDNN sees it.
    outlasts_a_compiler: ClassVar[bool] = True

    kind: str
    tensors: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.kind}-{''.join(self.tensors)}"

    def drawn(self, case: Any, tensors: Tensors) -> Tensors:
        """The values that it can hold. Its packed twin gets the same."""
        return tensors

    def left_to_the_framework(self, case: Any) -> Tensors:
        """By result, the elements for which right is what the framework gives without cuDNN."""
        return {}

    def stored(self, case: Any, arrays: Tensors) -> Tensors:
        return arrays | {name: self.around(arrays[name]) for name in self.tensors}

    def taken(self, case: Any, stored: Arrays, xp: Any) -> Arrays:
        """`xp` has NumPy's names for the framework's functions."""
        shapes = {name: shape_in_memory(case, name) for name in self.tensors}
        return stored | {name: self.within(stored[name], shapes[name], xp) for name in shapes}

    def around(self, array: np.ndarray) -> np.ndarray:
        return array

    def within(self, base: Any, shape: Shape, xp: Any) -> Any:
        return base


class Viewed(Tensors):
    """Inputs that the framework is to get through a view."""

    def __init__(self, inputs: Tensors, view: View, without_cudnn: bool = False) -> None:
        super().__init__(inputs)
        self.view, self.without_cudnn = view, without_cudnn


PACKED = View("packed", ())


def view_of(inputs: Tensors) -> View:
    return inputs.view if isinstance(inputs, Viewed) else PACKED


def is_without_cudnn(inputs: Tensors) -> bool:
    return isinstance(inputs, Viewed) and inputs.without_cudnn


def shape_in_memory(case: Case, name: str) -> Shape:
    shape = case.shapes[name]
    return tuple(shape[axis] for axis in case.memory_order(name, len(shape)))


def poisoned(shape: Shape, like: np.ndarray) -> np.ndarray:
    return np.full(shape, np.nan).astype(like.dtype)


@dataclass(frozen=True)
class Permuted(View):
    order: Shape

    def around(self, array: np.ndarray) -> np.ndarray:
        return array.transpose(self.order)

    def within(self, base: Any, shape: Shape, xp: Any) -> Any:
        return xp.moveaxis(base, tuple(range(len(shape))), self.order)


@dataclass(frozen=True)
class Sliced(View):
    """Each row is part of a longer one."""

    outlasts_a_compiler = False
    extra: int = 0
    step: int = 1

    def around(self, array: np.ndarray) -> np.ndarray:
        base = poisoned((*array.shape[:-1], array.shape[-1] * self.step + self.extra), array)
        self.within(base, array.shape, np)[...] = array
        return base

    def within(self, base: Any, shape: Shape, xp: Any) -> Any:
        return base[..., : shape[-1] * self.step : self.step]


@dataclass(frozen=True)
class Offset(View):
    outlasts_a_compiler = False
    elements: int

    def around(self, array: np.ndarray) -> np.ndarray:
        margin = poisoned((self.elements,), array)
        return np.concatenate([margin, array.ravel(), margin])

    def within(self, base: Any, shape: Shape, xp: Any) -> Any:
        return base[self.elements : self.elements + math.prod(shape)].reshape(shape)


@dataclass(frozen=True)
class Broadcast(View):
    """So many leading axes have no stride. All of them is what the gradient of a sum gives."""

    outlasts_a_compiler = False
    axes: int

    def drawn(self, case: Case, tensors: Tensors) -> Tensors:
        own = {name: tensors[name] for name in self.tensors}
        return tensors | {
            n: np.broadcast_to(self.around(t), t.shape).copy() for n, t in own.items()
        }

    def around(self, array: np.ndarray) -> np.ndarray:
        return array[(slice(1),) * self.axes]

    def within(self, base: Any, shape: Shape, xp: Any) -> Any:
        return xp.broadcast_to(base, shape)


def views_of_each_tensor(case: Case) -> list[View]:
    """One tensor at a time, as a cache's key may forget the strides of just one."""
    views: list[View] = []
    for name, shape in case.shapes.items():
        if (axes := len(shape)) >= 3:
            own = (name,)
            views += [
                Permuted("transposed", own, (*range(axes - 2), axes - 1, axes - 2)),
                Permuted("other-layout", own, other_layout(case, name, axes)),
                Sliced("sliced", own, extra=8),
                Sliced("sliced-unaligned", own, extra=4),
                Sliced("stepped", own, step=2),
                Offset("offset", own, 8),
                Offset("offset-unaligned", own, 1),
                Broadcast("broadcast", own, 1),
                *[Broadcast("constant", own, axes)] * (name in case.upstream_shapes),
            ]
    return views


def placement(case: Case, view: View, name: str) -> tuple[int, Shape, int]:
    """The elements of the buffer that a view is of, and its strides and its offset in that."""
    base = view.around(np.zeros(shape := shape_in_memory(case, name), np.float32)).copy()
    part, order = view.within(base, shape, np), case.memory_order(name, len(shape))
    strides = tuple(part.strides[order.index(axis)] // base.itemsize for axis in range(len(shape)))
    return base.size, strides, (part.ctypes.data - base.ctypes.data) // base.itemsize


def other_layout(case: Any, name: str, axes: int) -> Shape:
    """From the order in memory. Where there is no other layout, the first two axes swap."""
    own = case.memory_order(name, axes)
    others = (replace(case, layout=layout) for layout in case.choices().get("layout", ()))
    orders = (order for other in others if (order := other.memory_order(name, axes)) != own)
    return tuple(map(own.index, next(orders, (1, 0, *range(2, axes)))))
