"""Faults of convolutions, plain and transposed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.conv.case import Conv
from reference.conv import grouped, unfolded
from reference.windows import Window

from .planting import BF16_BITS, TF32_BITS, Launch, fault, overwritten

BOTH = "conv convtranspose"
FORWARD = f"{BOTH} conv-fused"
STEP = 16  # the products that a tensor core adds up before it rounds


def last_tap(case: Conv) -> tuple[object, ...]:
    return (..., *[-1] * case.rank)


def is_padded(case: Conv) -> bool:
    return any(map(any, case.pad))


@fault(FORWARD)
def last_tap_lost(launch: Launch) -> Tensors:
    return launch.losing("w", last_tap(launch.case), "y")


@fault(FORWARD)
def one_product_lost_in_one_output(launch: Launch) -> Tensors:
    lossy = launch.losing("w", (-1,) * launch["w"].ndim, "y")["y"]
    changed = np.argwhere(lossy != launch.right["y"])
    place = tuple(changed[len(changed) // 2]) if changed.size else ()
    return {"y": overwritten(launch.right["y"], place, lossy[place])}


@fault(FORWARD)
def border_row_not_read(launch: Launch) -> Tensors:
    return launch.losing("x", np.s_[:, :, -1], "y")


@fault(FORWARD, when=lambda case: case.c % 8)
def channel_tail_lost(launch: Launch) -> Tensors:
    return launch.losing("x", np.s_[:, -1], "y")


@fault(BOTH)
def last_filter_lost_in_dx(launch: Launch) -> Tensors:
    return launch.losing("dy", np.s_[:, -1], "dx")


@fault(BOTH)
def last_sample_lost_in_dw(launch: Launch) -> Tensors:
    return launch.losing("dy", -1, "dw")


@fault(BOTH)
def last_two_positions_lost_in_dw(launch: Launch) -> Tensors:
    return launch.losing("dy", (-1, slice(None), *[-1] * (launch.case.rank - 1), np.s_[-2:]), "dw")


@fault(BOTH)
def split_sum_counts_a_row_twice(launch: Launch) -> Tensors:
    dy = launch["dy"]
    dy[len(dy) // 2, :, dy.shape[2] // 2] *= 2
    return launch.given("dw", dy=dy)


@fault(FORWARD, when=lambda case: case.groups > 1)
def last_group_reads_the_first(launch: Launch) -> Tensors:
    x, width = launch["x"], launch.case.c // launch.case.groups
    return launch.given("y", x=overwritten(x, np.s_[:, -width:], x[:, :width]))


@fault(BOTH, when=lambda case: max(case.kernel) > 1)
def filter_flipped_in_dx(launch: Launch) -> Tensors:
    return launch.given("dx", w=np.flip(launch["w"], tuple(range(2, launch["w"].ndim))))


@fault(BOTH, when=lambda case: any(before != after for before, after in case.pad))
def padding_on_the_wrong_side(launch: Launch) -> Tensors:
    return launch.mistaken(pad=tuple((after, before) for before, after in launch.case.pad))


@fault("conv", when=is_padded)
def padding_repeats_the_edge(launch: Launch) -> Tensors:
    x = np.pad(launch["x"], [(0, 0), (0, 0), *launch.case.pad], "edge")
    return launch.given("y dw", replace(launch.case, size=x.shape[2:], pad=()), x=x)


@fault("convtranspose", when=lambda case: any(case.outpad))
def output_padding_in_front(launch: Launch) -> Tensors:
    y = launch.right["y"]
    return {"y": np.roll(y, launch.case.outpad, tuple(range(2, y.ndim)))}


@fault(FORWARD, when=lambda case: case.bias)
def last_bias_lost(launch: Launch) -> Tensors:
    return launch.losing("b", -1, "y")


@fault(FORWARD)
def seven_and_a_half_added_to_y(launch: Launch) -> Tensors:
    return {"y": launch.right["y"] + 7.5}


@fault(BOTH)
def half_of_one_product_lost(launch: Launch) -> Tensors:
    lossy = launch.losing("x", (-1,) * launch["x"].ndim, "dw")["dw"]
    return {"dw": (launch.right["dw"].astype(np.float64) + lossy) / 2}


@fault(BOTH)
def a_thousandth_left_in_dx(launch: Launch) -> Tensors:
    return {"dx": launch.right["dx"].astype(np.float64) + 1e-3}


@fault(BOTH, when=lambda case: case.bias)
def bias_moved_by_half_a_unit_of_tf32(launch: Launch) -> Tensors:
    moved = np.expand_dims(launch["b"] * 2.0**-TF32_BITS, tuple(range(1, launch.case.rank + 1)))
    return {"y": launch.right["y"] + moved}


@fault(BOTH, types=("fp32",))
def tf32_throughout(launch: Launch) -> Tensors:
    return launch.cutting(("x", "w", "dy"), TF32_BITS, "y dx dw")


@fault(BOTH, types=("fp32",))
def tf32_in_dw_alone(launch: Launch) -> Tensors:
    return launch.cutting(("x", "dy"), TF32_BITS, "dw")


@fault(FORWARD, types=("fp32", "fp16"))
def operands_cut_to_bf16(launch: Launch) -> Tensors:
    return launch.cutting(("x", "w"), BF16_BITS, "y")


def columns(launch: Launch) -> np.ndarray:
    case = launch.case
    window = Window(case.kernel, case.stride, case.pad, case.dilation)
    return unfolded(window.view(window.padded(launch["x"])), window, case.groups)


def steps(left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    return (
        left[..., i : i + STEP] @ right[:, i : i + STEP] for i in range(0, right.shape[1], STEP)
    )


@fault("conv", when=lambda case: not case.bias)
def y_summed_in_half(launch: Launch) -> Tensors:
    case = launch.case
    filters = launch["w"].reshape(case.groups, case.k // case.groups, -1)
    y = launch.half_sum(steps(filters, columns(launch)))
    return {"y": y.reshape(case.k, case.n, *case.out).swapaxes(0, 1)}


@fault("conv")
def dw_summed_in_half(launch: Launch) -> Tensors:
    dw = launch.half_sum(steps(grouped(launch["dy"], launch.case.groups), columns(launch).mT))
    return {"dw": dw.reshape(launch.case.filter_shape)}


@fault(BOTH, when=lambda case: case.bias and case.sum_lengths["db"] < 10_000)
def db_summed_in_half(launch: Launch) -> Tensors:
    return {"db": launch.half_sum(grouped(launch["dy"], 1)[0].T)}
