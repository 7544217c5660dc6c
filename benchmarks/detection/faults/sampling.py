"""Faults of grid sampling."""

from functools import partial

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.gridsample.numerics import last_pixel

from .planting import BF16_BITS, FP16_BITS, Launch, fault

sampling = partial(fault, "gridsample")


@sampling()
def corners_not_aligned(launch: Launch) -> Tensors:
    last = last_pixel(launch.case)
    return launch.given("y", grid=launch["grid"] * (last + 1) / np.maximum(last, 1))


@sampling()
def border_repeated_instead_of_zeros(launch: Launch) -> Tensors:
    return launch.given("y", grid=launch["grid"].clip(-1, 1))


@sampling()
def x_and_y_swapped(launch: Launch) -> Tensors:
    return launch.given("y", grid=launch["grid"][..., ::-1])


@sampling()
def last_column_not_read(launch: Launch) -> Tensors:
    return launch.losing("x", np.s_[..., -1], "y dgrid")


@sampling(when=lambda case: case.n > 1)
def last_sample_takes_the_first_grid(launch: Launch) -> Tensors:
    grid = launch["grid"]
    grid[-1] = grid[0]
    return launch.given(grid=grid)


@sampling()
def one_point_lost_in_dx(launch: Launch) -> Tensors:
    row, column = np.divmod(abs(launch["grid"][-1]).max(-1).argmin(), launch.case.out[1])
    return launch.losing("dy", np.s_[-1, :, row, column], "dx")


@sampling()
def last_channel_lost_in_dgrid(launch: Launch) -> Tensors:
    return launch.losing("dy", np.s_[:, -1], "dgrid")


@sampling()
def dgrid_scaled_by_the_size_instead_of_the_last_pixel(launch: Launch) -> Tensors:
    last = last_pixel(launch.case)
    return {"dgrid": launch.right["dgrid"] * (last + 1) / np.maximum(last, 1)}


@sampling(types=("fp32",))
def points_rounded_to_fp16(launch: Launch) -> Tensors:
    return launch.cutting(["grid"], FP16_BITS, "y")


@sampling()
def points_rounded_to_bf16(launch: Launch) -> Tensors:
    return launch.cutting(["grid"], BF16_BITS, "y")
