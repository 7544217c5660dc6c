"""Faults of batch norm."""

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.bnorm.case import BNorm

from .planting import BF16_BITS, Launch, cut, fault

APPROXIMATE_BITS = 13


def trains(case: BNorm) -> bool:
    return case.training


def by_channel(tensor: np.ndarray) -> np.ndarray:
    """(value, channel)."""
    return np.moveaxis(tensor, 1, -1).reshape(-1, tensor.shape[1])


def statistics(launch: Launch) -> tuple[np.ndarray, np.ndarray]:
    if launch.case.training:
        return by_channel(launch["x"]).mean(0), by_channel(launch["x"]).var(0)
    return launch["running_mean"], launch["running_var"]


def spread(launch: Launch, per_channel: np.ndarray) -> np.ndarray:
    return per_channel.reshape(-1, *[1] * launch.case.rank)


def normalised(launch: Launch, mean: np.ndarray, deviation: np.ndarray) -> Tensors:
    gain = spread(launch, launch["scale"] / deviation)
    return {"y": (launch["x"] - spread(launch, mean)) * gain + spread(launch, launch["bias"])}


@fault("bnorm", when=trains)
def unbiased_variance_normalises(launch: Launch) -> Tensors:
    x = by_channel(launch["x"])
    return normalised(launch, x.mean(0), np.sqrt(x.var(0, ddof=1) + launch.case.eps))


@fault("bnorm", when=trains)
def biased_running_variance(launch: Launch) -> Tensors:
    old, (_, var) = launch["running_var"], statistics(launch)
    return {"new_var": old + launch.case.momentum * (var - old)}


@fault("bnorm", when=trains)
def momentum_weighs_the_old_mean(launch: Launch) -> Tensors:
    mean, _ = statistics(launch)
    return {"new_mean": mean + launch.case.momentum * (launch["running_mean"] - mean)}


@fault("bnorm")
def epsilon_left_out(launch: Launch) -> Tensors:
    return launch.mistaken(eps=1e-12)


@fault("bnorm")
def epsilon_outside_the_root(launch: Launch) -> Tensors:
    mean, var = statistics(launch)
    return normalised(launch, mean, np.sqrt(var) + launch.case.eps)


@fault("bnorm", when=lambda case: case.eps != BNorm.eps)
def default_epsilon_in_dx(launch: Launch) -> Tensors:
    return launch.mistaken("dx", eps=BNorm.eps)


@fault("bnorm", when=lambda case: case.training and case.n > 2)
def last_sample_lost_in_the_statistics(launch: Launch) -> Tensors:
    x = by_channel(launch["x"][:-1])
    return normalised(launch, x.mean(0), np.sqrt(x.var(0) + launch.case.eps))


@fault("bnorm", when=lambda case: case.training and case.values_per_channel < 10_000)
def statistics_summed_in_half(launch: Launch) -> Tensors:
    x = by_channel(launch["x"])
    mean = launch.half_sum(x) / len(x)
    var = launch.half_sum((x - mean) ** 2) / len(x)
    return normalised(launch, mean, np.sqrt(var + launch.case.eps))


@fault("bnorm", types=("fp32",))
def approximate_reciprocal_root(launch: Launch) -> Tensors:
    mean, var = statistics(launch)
    return normalised(launch, mean, 1 / cut((var + launch.case.eps) ** -0.5, APPROXIMATE_BITS))


@fault("bnorm", types=("fp32", "fp16"))
def scale_and_bias_cut_to_bf16(launch: Launch) -> Tensors:
    return launch.cutting(("scale", "bias"), BF16_BITS)


@fault("bnorm", when=trains)
def mean_of_dy_left_in_dx(launch: Launch) -> Tensors:
    gain = launch["scale"] / np.sqrt(statistics(launch)[1] + launch.case.eps)
    return {"dx": launch.right["dx"] + spread(launch, gain * by_channel(launch["dy"]).mean(0))}


@fault("bnorm")
def last_value_lost_in_dscale(launch: Launch) -> Tensors:
    return launch.losing("dy", (-1, slice(None), *[-1] * launch.case.rank), "dscale")


@fault("bnorm", when=lambda case: not case.training and case.values_per_channel > 1)
def inference_on_the_batch_statistics(launch: Launch) -> Tensors:
    return launch.mistaken("y", mode="train")
