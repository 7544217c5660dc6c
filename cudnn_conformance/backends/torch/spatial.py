"""Convolutions, pooling and batch norm in PyTorch."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cases.base import Padding, Tensors
from ...cases.ops import BNorm, Conv, ConvTranspose, Pool
from ..common import Passes, has_padding, split_padding
from .programs import Named, differentiate, upload


def conv(case: Conv, inputs: Tensors) -> Passes:
    return differentiate(case, upload(case, inputs), conv_forward)


def convtranspose(case: ConvTranspose, inputs: Tensors) -> Passes:
    return differentiate(case, upload(case, inputs), convtranspose_forward)


def pool(case: Pool, inputs: Tensors) -> Passes:
    return differentiate(case, upload(case, inputs), pool_forward)


def bnorm(case: BNorm, inputs: Tensors) -> Passes:
    return differentiate(case, upload(case, inputs), bnorm_forward)


def conv_forward(case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv{case.rank}d")
    return {"y": call(padded(x, rest), w, b, case.stride, both, case.dilation, case.groups)}


def convtranspose_forward(
    case: ConvTranspose, x: Tensor, w: Tensor, b: Tensor | None = None
) -> Named:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv_transpose{case.rank}d")
    y = call(x, w, b, case.stride, both, case.outpad, case.groups, case.dilation)
    return {"y": padded(y, tuple((-before, -after) for before, after in rest))}


def pool_forward(case: Pool, x: Tensor) -> Named:
    # PyTorch pads evenly and by at most half a window, and in 3-D only what holds a whole window.
    axes = zip(case.pad, case.kernel, case.size, strict=True)
    native = all(pad[0] == pad[1] <= taps // 2 and taps <= size for pad, taps, size in axes)
    both, rest = split_padding(case.pad) if native else ((0,) * case.rank, case.pad)
    call = getattr(F, f"{case.mode[:3]}_pool{case.rank}d")
    window = (case.kernel, case.stride, both)
    if case.mode == "max":
        return {"y": call(padded(x, rest, -math.inf), *window)}
    if case.mode == "avg" and not native:
        # In a half type, the mean over the padding could underflow before it is corrected.
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        y = call(padded(wide, rest), *window) / call(padded(torch.ones_like(wide), rest), *window)
        return {"y": y.to(x.dtype)}
    return {"y": call(padded(x, rest), *window, count_include_pad=case.mode == "avgpad")}


def bnorm_forward(
    case: BNorm, x: Tensor, scale: Tensor, bias: Tensor, running_mean: Tensor, running_var: Tensor
) -> Named:
    y = F.batch_norm(
        x, running_mean, running_var, scale, bias, case.training, case.momentum, case.eps
    )
    updated = {"new_mean": running_mean, "new_var": running_var} if case.training else {}
    return {"y": y, **updated}


def padded(x: Tensor, pad: Padding, value: float = 0) -> Tensor:
    last_axis_first = [side for sides in reversed(pad) for side in sides]
    return F.pad(x, last_axis_first, value=value) if has_padding(pad) else x
