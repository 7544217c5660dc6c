"""The words of a grid sampling, the rules that make one valid, and random ones."""

from dataclasses import dataclass
from typing import Any

from ...cases import LAYOUTS, Case, CaseError, Dice, Shape
from ...cases.base import word


@dataclass(frozen=True, kw_only=True)
class GridSample(Case):
    op = "gridsample"
    types = ("fp64", "fp32", "fp16")
    words = ("n", "c", "size", "out", "dtype", "layout")

    n: int
    c: int
    size: Shape
    out: Shape
    layout: str

    @property
    def channels_last(self) -> bool:
        return self.layout == "nhwc"

    def memory_order(self, tensor: str, axes: int) -> Shape:
        return tuple(range(axes)) if "grid" in tensor else super().memory_order(tensor, axes)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return {"x": (self.n, self.c, *self.size), "grid": (self.n, *self.out, 2)}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n, self.c, *self.out)}

    @property
    def parameters(self) -> dict[str, Any]:
        return {}

    def validate(self) -> None:
        for field in ("size", "out"):
            if len(axes := getattr(self, field)) != 2:
                raise CaseError(
                    f"'{word(field, axes)}' must have two axes, as in '{word(field, (9, 17))}'"
                )


def random_gridsample(dice: Dice) -> GridSample:
    return GridSample(
        n=dice.size(33),
        c=dice.size(129),
        size=(dice.size(65), dice.size(65)),
        out=(dice.size(65), dice.size(65)),
        dtype=dice.pick(GridSample.types),
        layout=dice.pick(LAYOUTS),
    )
