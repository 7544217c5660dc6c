"""Faults of pooling."""

from dataclasses import replace

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.pool.case import Pool
from reference.windows import Window

from .convolution import is_padded
from .planting import BF16_BITS, FP16_BITS, Launch, cut, fault


def averages(case: Pool) -> bool:
    return case.mode != "max"


@fault("pool", when=lambda case: case.mode == "avg" and is_padded(case))
def divisor_counts_padding(launch: Launch) -> Tensors:
    return launch.mistaken("y", mode="avgpad")


@fault("pool", when=lambda case: case.mode == "avgpad" and is_padded(case))
def divisor_of_dx_leaves_padding_out(launch: Launch) -> Tensors:
    return launch.mistaken("dx", mode="avg")


@fault("pool", when=averages)
def divisor_one_too_large(launch: Launch) -> Tensors:
    taps = launch.case.sum_lengths["y"]
    return {"y": launch.right["y"].astype(np.float64) * taps / (taps + 1)}


@fault("pool", when=averages, types=("fp32",))
def reciprocal_of_the_divisor_in_fp16(launch: Launch) -> Tensors:
    taps = launch.case.sum_lengths["y"]
    return {"y": launch.right["y"] * taps * cut(np.array(1 / taps), FP16_BITS)}


@fault("pool", when=lambda case: case.mode == "avgpad" or (averages(case) and not is_padded(case)))
def window_summed_in_half(launch: Launch) -> Tensors:
    case = launch.case
    window = Window(case.kernel, case.stride, case.pad, [1] * case.rank)
    taps = window.taps(window.view(window.padded(launch["x"])))
    return {"y": launch.half_sum(taps) / case.sum_lengths["y"]}


@fault("pool", when=lambda case: case.mode == "max" and is_padded(case))
def maximum_pads_with_zeros(launch: Launch) -> Tensors:
    x = np.pad(launch["x"], [(0, 0), (0, 0), *launch.case.pad])
    return launch.given("y", replace(launch.case, size=x.shape[2:], pad=()), x=x)


@fault("pool", when=lambda case: case.mode == "max")
def maximum_starts_from_zero(launch: Launch) -> Tensors:
    return {"y": np.maximum(launch.right["y"], 0)}


@fault("pool", when=lambda case: case.mode == "max", types=("fp32", "fp16"))
def maximum_taken_in_bf16(launch: Launch) -> Tensors:
    return launch.cutting(["x"], BF16_BITS)


@fault("pool", when=lambda case: case.mode == "max")
def gradient_goes_to_the_minimum(launch: Launch) -> Tensors:
    return launch.given("dx", x=-launch["x"])


@fault("pool")
def windows_shifted_by_one(launch: Launch) -> Tensors:
    return launch.given("y", x=np.roll(launch["x"], 1, -1))


@fault("pool", when=lambda case: case.sum_lengths["dx"] > 1)
def one_overlapping_share_lost_in_a_race(launch: Launch) -> Tensors:
    return launch.losing("dy", tuple(size // 2 for size in launch["dy"].shape), "dx")
