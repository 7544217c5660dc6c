"""Pooling in PyTorch."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ...ops.pool.case import Pool
from ..layouts import split_padding
from .programs import Named, padded, runner_of


def forward(case: Pool, x: Tensor) -> Named:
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


run = runner_of(forward)
