"""Grid sampling in PyTorch."""

from torch import Tensor
from torch.nn import functional as F

from ...ops.gridsample.case import GridSample
from .programs import Named, runner_of


def forward(case: GridSample, x: Tensor, grid: Tensor) -> Named:
    return {"y": F.grid_sample(x, grid, align_corners=True)}


run = runner_of(forward)
