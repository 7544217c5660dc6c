"""Faults of what is fused into a convolution."""

from functools import partial

import numpy as np

from cudnn_conformance.cases import Tensors

from .planting import TF32_BITS, Launch, fault

fused = partial(fault, "conv-fused")


def before_the_relu(launch: Launch) -> np.ndarray:
    negated = {name: -launch[name] for name in launch.inputs if name != "w"}
    return launch.right["y"] - launch.given("y", None, **negated)["y"]


@fused(when=lambda case: case.relu)
def relu_left_out(launch: Launch) -> Tensors:
    return {"y": before_the_relu(launch)}


@fused(when=lambda case: case.relu)
def relu_leaks_a_hundredth(launch: Launch) -> Tensors:
    y = before_the_relu(launch)
    return {"y": np.maximum(y, y / 100)}


@fused(when=lambda case: case.relu)
def relu_stops_at_six(launch: Launch) -> Tensors:
    return {"y": np.minimum(launch.right["y"], 6)}


@fused(when=lambda case: case.relu and case.residual)
def residual_added_after_the_relu(launch: Launch) -> Tensors:
    return {"y": launch.losing("z", ...)["y"] + launch["z"]}


@fused(when=lambda case: case.residual)
def last_residual_lost(launch: Launch) -> Tensors:
    return launch.losing("z", (-1,) * launch["z"].ndim)


@fused(when=lambda case: case.residual and case.k > 1)
def residual_read_in_the_other_layout(launch: Launch) -> Tensors:
    return launch.given(z=np.moveaxis(launch["z"], 1, -1).reshape(launch["z"].shape))


@fused(when=lambda case: case.bias)
def bias_added_twice(launch: Launch) -> Tensors:
    return launch.given(b=2 * launch["b"])


@fused(types=("fp32",))
def fused_in_tf32(launch: Launch) -> Tensors:
    return launch.cutting(("x", "w"), TF32_BITS)
