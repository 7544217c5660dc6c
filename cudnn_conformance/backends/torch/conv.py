"""Convolutions in PyTorch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cases import Tensors
from ...ops.conv.case import Conv
from ..common import Passes, Unsupported
from ..layouts import at_least_2d, split_padding
from .programs import Named, differentiate, padded, upload


def run(case: Conv, inputs: Tensors) -> Passes:
    if case.is_integer:
        raise Unsupported("PyTorch has no int8 convolution on plain tensors")
    return differentiate(case, upload(case, inputs), forward)


def forward(
    case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None, z: Tensor | None = None
) -> Named:
    if case.relu and x.is_cuda and case.dtype != "fp64":
        return {"y": fused(case, x, w, b, z)}
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv{case.rank}d")
    y = call(padded(x, rest), w, b, case.stride, both, case.dilation, case.groups)
    y = y if z is None else y + z
    return {"y": y.relu() if case.relu else y}


def fused(case: Conv, x: Tensor, w: Tensor, b: Tensor | None, z: Tensor | None) -> Tensor:
    """PyTorch fuses only on request: with a relu, from two axes on, and not in fp64."""
    if case.rank == 1:
        row = None if z is None else z[:, :, None]
        return fused(at_least_2d(case), x[:, :, None], w[:, :, None], b, row)[:, :, 0]
    both, rest = split_padding(case.pad)
    window = (case.stride, both, case.dilation, case.groups)
    if z is None:
        return torch.cudnn_convolution_relu(padded(x, rest), w, b, *window)
    return torch.cudnn_convolution_add_relu(padded(x, rest), w, z, 1, b, *window)
