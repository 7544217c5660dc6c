"""The views that only attention has: a packed QKV, masks of other types, and empty rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...cases import Tensors
from ...cases.views import Arrays, View, views_of_each_tensor
from .case import Attention


@dataclass(frozen=True)
class PackedQkv(View):
    """Slices of one projection's output, in which each position has all its heads side by side."""

    def stored(self, case: Attention, arrays: Tensors) -> Tensors:
        parts = [by_position(case, arrays[name]) for name in self.tensors]
        others = {name: array for name, array in arrays.items() if name not in self.tensors}
        return others | {"q": np.concatenate(parts, 2)}

    def taken(self, case: Attention, stored: Arrays, xp: Any) -> Arrays:
        edges = (0, case.heads, case.heads + case.kvheads, None)
        parts = (stored["q"][:, :, edges[i] : edges[i + 1]] for i in range(3))
        return stored | {n: by_position(case, t) for n, t in zip(self.tensors, parts, strict=True)}


def by_position(case: Attention, tensor: Any) -> Any:
    """To or from the order of the layout."""
    return tensor if case.layout == "bshd" else tensor.swapaxes(1, 2)


@dataclass(frozen=True)
class Additive(View):
    """A bias or a mask as floats to add, in the case's type or in fp32."""

    is_wide: bool

    def taken(self, case: Attention, stored: Arrays, xp: Any) -> Arrays:
        (name,) = self.tensors
        floats = xp.where(stored[name], 0.0, -np.inf) if name == "mask" else stored[name]
        dtype = xp.promote_types(stored["q"].dtype, xp.float32) if self.is_wide else None
        return stored | {name: xp.asarray(floats, dtype=dtype or stored["q"].dtype)}


@dataclass(frozen=True)
class EmptyRows(View):
    """Queries whose mask forbids every key. As for padding, the loss leaves them out."""

    def drawn(self, case: Attention, tensors: Tensors) -> Tensors:
        return tensors | {"dy": np.where(rows_to_empty(case), 0, tensors["dy"])}

    def stored(self, case: Attention, arrays: Tensors) -> Tensors:
        return arrays | {"mask": arrays["mask"] & ~rows_to_empty(case)}

    def left_to_the_framework(self, case: Attention) -> Tensors:
        rows = np.broadcast_to(rows_to_empty(case), case.upstream_shapes["dy"])
        return {"y": rows, "y_infer": rows}


def rows_to_empty(case: Attention) -> np.ndarray:
    """Every fifth, from the last."""
    return np.arange(case.q)[::-1, None] % 5 == 0


def attention_views(case: Attention) -> list[View]:
    # The first sample's mask could leave a query of a shorter one without a key.
    views = [v for v in views_of_each_tensor(case) if not case.ragged or v.name != "broadcast-mask"]
    if (case.q, case.d) == (case.kv, case.dv):
        views.append(PackedQkv("packed", ("q", "k", "v")))
    views += [Additive("float32", (n,), True) for n in ("bias", "mask") if n in case.input_shapes]
    if case.mask:
        views.append(Additive("additive", ("mask",), False))
    if case.mask and not (case.dropout or case.ragged or case.looks_back_only):
        views.append(EmptyRows("empty-rows", ("mask",)))
    return views
