"""Recurrent networks in PyTorch, by its modules."""

from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from ...cases import Tensors
from ...ops.rnn.case import Rnn
from ..common import CACHED_CASES, Passes
from ..rnn import SEED, with_its_dropout_mask
from .programs import Named, differentiate, upload


def run(case: Rnn, inputs: Tensors) -> Passes:
    tensors = upload(case, inputs)
    tensors |= as_parameters(case, tensors)
    return with_its_dropout_mask(case, partial(differentiate, case, tensors, forward))


def as_parameters(case: Rnn, tensors: Named) -> Named:
    """The module's own weights, which lie as cuDNN wants them, with these values."""
    module = rnn_module(case, tensors["h0"].device, tensors["h0"].dtype)
    parameters: Named = dict(zip(case.weight_shapes, module.parameters(), strict=True))
    for name, parameter in parameters.items():
        parameter.data.copy_(tensors[name])
    return parameters


def forward(case: Rnn, x: Tensor, h0: Tensor, c0: Tensor | None = None, **weights: Tensor) -> Named:
    module, state = rnn_module(case, x.device, x.dtype), h0 if c0 is None else (h0, c0)
    if case.dropout:
        torch.manual_seed(SEED)
    if case.ragged:
        packed = nn.utils.rnn.pack_padded_sequence(x, [*case.lengths], enforce_sorted=False)
        packed, state = module(packed, state)
        y, _ = nn.utils.rnn.pad_packed_sequence(packed, total_length=case.t)
    else:
        y, state = module(x, state)
    return {"y": y, "hn": state} if c0 is None else {"y": y, "hn": state[0], "cn": state[1]}


@lru_cache(maxsize=CACHED_CASES)
def rnn_module(case: Rnn, device: torch.device, dtype: torch.dtype) -> nn.RNNBase:
    """Built once for both calls, because building one floods cuDNN's log."""
    gated = {"lstm": partial(nn.LSTM, proj_size=case.proj), "gru": nn.GRU}
    kind: Any = gated.get(case.mode, partial(nn.RNN, nonlinearity=case.mode))
    options = {"num_layers": case.layers, "bias": not case.nobias, "bidirectional": case.bidir}
    return kind(case.c, case.h, **options, dropout=case.dropout, device=device, dtype=dtype)
