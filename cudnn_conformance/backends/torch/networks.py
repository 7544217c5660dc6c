"""Whole networks in PyTorch, under one autograd graph."""

from functools import partial

import torch

from ...cases import Rnn, Tensors
from ...cases.network import Network
from ..common import Passes
from ..layers import chained
from .programs import differentiate, upload
from .recurrent import as_parameters, rnn_forward
from .spatial import bnorm_forward, conv_forward, pool_forward

FORWARD = {
    "conv": conv_forward,
    "pool": pool_forward,
    "bnorm": bnorm_forward,
    "rnn": rnn_forward,
    "tanh": lambda case, x: {"y": torch.tanh(x)},
}


def network(case: Network, inputs: Tensors) -> Passes:
    tensors = upload(case, inputs)
    for number, layer in case.numbered:
        if isinstance(layer, Rnn):
            parameters = as_parameters(layer, case.of_layer(number, tensors))
            tensors |= case.in_layer(number, parameters)
    return differentiate(case, tensors, partial(chained, FORWARD))
