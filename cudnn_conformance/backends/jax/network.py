"""Whole networks in JAX, as one program that XLA may fuse."""

from functools import partial
from typing import Any, cast

import jax.numpy as jnp

from ...cases import Tensors
from ...ops.network.case import Network
from ...ops.rnn.case import Rnn
from ..common import Passes, rearranged
from ..layers import chained
from .programs import differentiate
from .rnn import cudnn_lstm, is_offered, steps_and_batch_swapped

any_layers = partial(chained, __package__, jnp.tanh)


def cudnn_lstms(case: Network, x: Any, **weights: Any) -> dict[str, Any]:
    for number, layer in case.numbered:
        x = cudnn_lstm(cast(Rnn, layer), x, **case.of_layer(number, weights))["y"]
    return {"y": x}


def run(case: Network, inputs: Tensors) -> Passes:
    if not all(isinstance(layer, Rnn) and is_offered(layer) for layer in case.layers):
        return differentiate(case, inputs, any_layers, uses_cudnn=True)
    passes = differentiate(case, steps_and_batch_swapped(inputs), cudnn_lstms, uses_cudnn=True)
    return rearranged(passes, steps_and_batch_swapped)
