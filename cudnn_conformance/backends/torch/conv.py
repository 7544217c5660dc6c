"""Convolutions in PyTorch."""

from torch import Tensor
from torch.nn import functional as F

from ...ops.conv.case import Conv
from ..layouts import split_padding
from .programs import Named, padded, runner_of


def forward(case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv{case.rank}d")
    return {"y": call(padded(x, rest), w, b, case.stride, both, case.dilation, case.groups)}


run = runner_of(forward)
