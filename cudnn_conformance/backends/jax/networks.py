"""Whole networks in JAX, as one program that XLA may fuse."""

from functools import partial
from typing import Any

import jax.numpy as jnp

from ...cases import Rnn, Tensors
from ...cases.network import Network
from ..common import Passes, rearranged
from ..layers import chained
from .programs import differentiate
from .recurrent import cudnn_lstm, is_offered, scanned, steps_and_batch_swapped
from .spatial import bnorm_forward, conv_forward, pool_forward

FORWARD: dict[str, Any] = {
    "conv": conv_forward,
    "pool": pool_forward,
    "bnorm": bnorm_forward,
    "rnn": scanned,
    "tanh": lambda case, x: {"y": jnp.tanh(x)},
}
any_layers, cudnn_lstms = partial(chained, FORWARD), partial(chained, {"rnn": cudnn_lstm})


def network(case: Network, inputs: Tensors) -> Passes:
    if not all(isinstance(layer, Rnn) and is_offered(layer) for layer in case.layers):
        return differentiate(case, inputs, any_layers, uses_cudnn=True)
    passes = differentiate(case, steps_and_batch_swapped(inputs), cudnn_lstms, uses_cudnn=True)
    return rearranged(passes, steps_and_batch_swapped)
