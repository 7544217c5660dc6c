"""Running a network's layers in turn, in a backend with gradients of its own or without."""

from typing import Any

import numpy as np

from ..cases import Case, Tensors
from ..ops.network.case import Network, Tanh
from .common import Passes, file_for


def chained(backend: str, tanh: Any, case: Network, /, x: Any, **weights: Any) -> dict[str, Any]:
    """The network's forward function, from the `forward` of each op's file."""
    for number, layer in case.numbered:
        if isinstance(layer, Tanh):
            x = tanh(x)
        else:
            x = file_for(backend, layer).forward(layer, x, **case.of_layer(number, weights))["y"]
    return {"y": x}


def layer_by_layer(backend: str, case: Network, inputs: Tensors) -> Passes:
    """Each layer takes its input through the host, and goes forward again before it goes back."""

    def start(number: int, layer: Case, **given: np.ndarray) -> Passes:
        carrier = layer.precision.storage.carrier
        unused = {name: np.zeros(shape, carrier) for name, shape in layer.upstream_shapes.items()}
        run = tanh_on_the_host if isinstance(layer, Tanh) else file_for(backend, layer).run
        return run(layer, case.of_layer(number, inputs) | unused | given)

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


def tanh_on_the_host(case: Case, inputs: Tensors) -> Passes:
    y, rounded = np.tanh(inputs["x"].astype(np.float64)), case.precision.storage.rounded
    yield {"y": rounded(y)}.copy
    yield {"dx": rounded(inputs["dy"] * (1 - y**2))}.copy
