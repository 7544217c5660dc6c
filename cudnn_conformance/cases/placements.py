"""Where the tensors of a program's call lay in memory, as a view that PyTorch can be given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .base import Case, Shape, Tensors
from .views import Arrays, View, poisoned

WIDEST_GAP = 256  # in elements. No alignment is coarser


class Placement(NamedTuple):
    strides: Shape
    offset: int = 0  # in elements, past an aligned address
    is_wide: bool = False  # held in fp32, beside a half type

    def extent(self, shape: Shape) -> int:
        steps = zip(shape, self.strides, strict=True)
        return self.offset + 1 + sum((size - 1) * stride for size, stride in steps)

    def refitted(self, shape: Shape, new: Shape) -> "Placement":
        """For another shape, with the same order of axes, broadcasts and alignment of gaps."""
        strides, inner, new_inner = [0] * len(shape), 1, 1
        for axis in sorted(range(len(shape)), key=lambda a: (self.strides[a], shape[a])):
            if stride := self.strides[axis]:
                gap = max(stride - inner, 0)
                strides[axis] = new_inner + (gap and (gap % WIDEST_GAP or WIDEST_GAP))
                inner, new_inner = stride * shape[axis], strides[axis] * new[axis]
        return self._replace(strides=tuple(strides))


Placements = dict[str, Placement]


def is_packed(case: Case, name: str, placement: Placement) -> bool:
    shape, packed = case.shapes[name], 1
    for axis in reversed(case.memory_order(name, len(shape))):
        if shape[axis] > 1 and placement.strides[axis] != packed:
            return False
        packed *= shape[axis]
    return not (placement.offset or placement.is_wide)


@dataclass(frozen=True)
class Placed(View):
    placements: tuple[Placement, ...]
    earlier: "Placed | None" = None  # how the same case lay in the program's first call of it

    @classmethod
    def of(cls, placements: Placements, earlier: Placements | None = None) -> "Placed":
        before = None if earlier is None else cls.of(earlier)
        return cls("placed", tuple(placements), tuple(placements.values()), before)

    @property
    def by_name(self) -> Placements:
        return dict(zip(self.tensors, self.placements, strict=True))

    def stored(self, case: Case, arrays: Tensors) -> Tensors:
        bases = {}
        for name, own in self.by_name.items():
            array, order = arrays[name], case.memory_order(name, arrays[name].ndim)
            base = bases[name] = poisoned((own.extent(case.shapes[name]),), array)
            steps = np.take(own.strides, order) * base.itemsize
            as_strided(base[own.offset :], array.shape, steps.tolist())[...] = array
        return arrays | bases

    def taken(self, case: Case, stored: Arrays, xp: Any) -> Arrays:
        views = {}
        for name, own in self.by_name.items():
            base, shape = stored[name].float() if own.is_wide else stored[name], case.shapes[name]
            view = base.as_strided(shape, own.strides, own.offset)
            views[name] = view.permute(case.memory_order(name, len(shape)))
        return stored | views
