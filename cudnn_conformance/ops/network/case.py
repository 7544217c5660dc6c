"""A whole network as a case. The tensor `w` of its second layer is called `w.2`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ...cases import FLOAT64, Case, CaseError, Float, Shape

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Tanh(Case):
    op = "tanh"
    words = ("dtype",)

    shape: Shape

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return {"x": self.shape}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": self.shape}

    @property
    def parameters(self) -> dict[str, Any]:
        return {}

    def validate(self) -> None:
        """Any shape will do."""


@dataclass(frozen=True, kw_only=True)
class Network(Case):
    """Each layer's y is the next one's x."""

    op = "network"
    convolves = True
    words = ("dtype",)

    name: str
    layers: tuple[Case, ...]
    class_axis: int  # of y
    learning_rate: float

    @cached_property
    def id(self) -> str:
        layout = getattr(self.layers[0], "layout", "")
        return "-".join(filter(None, [self.name, self.dtype, layout]))

    @property
    def channels_last(self) -> bool:
        return self.layers[0].channels_last

    @property
    def numbered(self) -> list[tuple[int, Case]]:
        return list(enumerate(self.layers, start=1))

    @staticmethod
    def in_layer(number: int, tensors: Mapping[str, T]) -> dict[str, T]:
        """A layer's own tensors, by the network's names."""
        passing = ("x", "dy", "dhn", "dcn")
        return {f"{name}.{number}": t for name, t in tensors.items() if name not in passing}

    @staticmethod
    def of_layer(number: int, tensors: Mapping[str, T]) -> dict[str, T]:
        ending = f".{number}"
        return {n.removesuffix(ending): t for n, t in tensors.items() if n.endswith(ending)}

    def storage(self, tensor: str) -> Float:
        name, _, number = tensor.partition(".")
        return FLOAT64 if name == "loss" else self.layers[int(number or 1) - 1].storage(name)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        shapes = {"x": self.layers[0].input_shapes["x"]}
        for number, layer in self.numbered:
            shapes |= self.in_layer(number, layer.input_shapes)
        return shapes

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": self.layers[-1].upstream_shapes["dy"]}

    @property
    def weights(self) -> list[str]:
        """All that is trained."""
        return [name for name in self.input_shapes if "." in name and "running" not in name]

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {"bwd": ("x", *self.weights)}

    @property
    def parameters(self) -> dict[str, Any]:
        return {"layers": [(one.op, one.parameters, one.upstream_shapes) for one in self.layers]}

    def validate(self) -> None:
        for (number, layer), below in zip(self.numbered[1:], self.layers, strict=False):
            if (taken := layer.input_shapes["x"]) != (given := below.upstream_shapes["dy"]):
                raise CaseError(f"layer {number} of {self.name} takes {taken}, but gets {given}")
