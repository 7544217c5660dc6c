"""Running a network's layers in turn, in a backend with gradients of its own or without."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..cases import Case, Tensors
from ..cases.network import Network, Tanh
from .common import Passes


def chained(
    forwards: Mapping[str, Any], case: Network, /, x: Any, **weights: Any
) -> dict[str, Any]:
    """The network's forward function, from that of each op."""
    for number, layer in case.numbered:
        x = forwards[layer.op](layer, x, **case.of_layer(number, weights))["y"]
    return {"y": x}


def layer_by_layer(
    ops: Mapping[str, Callable[[Any, Tensors], Passes]], case: Network, inputs: Tensors
) -> Passes:
    """Each layer takes its input through the host, and goes forward again before it goes back."""

    def start(number: int, layer: Case, **given: np.ndarray) -> Passes:
        carrier = layer.precision.storage.carrier
        unused = {name: np.zeros(shape, carrier) for name, shape in layer.upstream_shapes.items()}
        return {**ops, "tanh": tanh}[layer.op](
            layer, case.of_layer(number, inputs) | unused | given
        )

    xs = [inputs["x"]]
    for number, layer in case.numbered:
        xs.append(next(start(number, layer, x=xs[-1]))()["y"])
    yield {"y": xs.pop()}.copy

    dy = inputs["dy"]
    gradients: Tensors = {}
    for number, layer in reversed(case.numbered):
        _, *backward = (fetch() for fetch in start(number, layer, x=xs.pop(), dy=dy))
        own = {name: tensor for results in backward for name, tensor in results.items()}
        dy = own.pop("dx")
        gradients |= case.in_layer(number, own)
    yield {"dx": dy, **gradients}.copy


def tanh(case: Tanh, inputs: Tensors) -> Passes:
    y, rounded = np.tanh(inputs["x"].astype(np.float64)), case.precision.storage.rounded
    yield {"y": rounded(y)}.copy
    yield {"dx": rounded(inputs["dy"] * (1 - y**2))}.copy
