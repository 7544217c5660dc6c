"""Transposed convolutions in PyTorch."""

from torch import Tensor
from torch.nn import functional as F

from ...ops.convtranspose.case import ConvTranspose
from ..layouts import split_padding
from .programs import Named, padded, runner_of


def forward(case: ConvTranspose, x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv_transpose{case.rank}d")
    y = call(x, w, b, case.stride, both, case.outpad, case.groups, case.dilation)
    return {"y": padded(y, tuple((-before, -after) for before, after in rest))}


run = runner_of(forward)
