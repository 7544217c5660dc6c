"""Convolutions in PyTorch."""

from torch import Tensor
from torch.nn import functional as F

from ...cases.base import Tensors
from ...ops.conv.case import Conv
from ..common import Passes, split_padding
from .programs import Named, differentiate, padded, upload


def run(case: Conv, inputs: Tensors) -> Passes:
    return differentiate(case, upload(case, inputs), forward)


def forward(case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv{case.rank}d")
    return {"y": call(padded(x, rest), w, b, case.stride, both, case.dilation, case.groups)}
