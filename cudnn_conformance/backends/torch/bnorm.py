"""Batch norm in PyTorch."""

from torch import Tensor
from torch.nn import functional as F

from ...ops.bnorm.case import BNorm
from .programs import Named, runner_of


def forward(
    case: BNorm, x: Tensor, scale: Tensor, bias: Tensor, running_mean: Tensor, running_var: Tensor
) -> Named:
    y = F.batch_norm(
        x, running_mean, running_var, scale, bias, case.training, case.momentum, case.eps
    )
    updated = {"new_mean": running_mean, "new_var": running_var} if case.training else {}
    return {"y": y, **updated}


run = runner_of(forward)
