"""The views of a convolution's tensors."""

from dataclasses import dataclass
from typing import Any

from ...cases import Tensors
from ...cases.views import Arrays, View, views_of_each_tensor
from .case import Conv


@dataclass(frozen=True)
class Aliased(View):
    """The residual is the input itself, as in x + conv(x)."""

    def drawn(self, case: Conv, tensors: Tensors) -> Tensors:
        return tensors | {"z": tensors["x"]}

    def taken(self, case: Conv, stored: Arrays, xp: Any) -> Arrays:
        return stored | {"z": stored["x"]}


def conv_views(case: Conv) -> list[View]:
    may_alias = case.shapes.get("z") == case.shapes["x"]
    return views_of_each_tensor(case) + [Aliased("aliased", ("z",))] * may_alias
