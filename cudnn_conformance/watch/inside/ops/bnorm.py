"""Batch norm."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ....numerics import Allowance
from ....ops.bnorm.case import BNorm
from ....ops.bnorm.numerics import bnorm_bounds
from ....ops.given import overflows_at
from ..kernels import (
    Arguments,
    Kernel,
    Named,
    Piece,
    Reading,
    by_place,
    layout_of,
    parts,
    present,
    solved,
    type_of,
)


def with_space(tensor: Tensor) -> Tensor:
    """A case has from one to three spatial axes."""
    return tensor[..., None] if tensor.ndim == 2 else tensor.flatten(min(4, tensor.ndim - 1))


def reading_of(call: Arguments, is_training: bool, dy: Tensor | None, *results: str) -> Reading:
    x, eps = with_space(call.input), call.eps if hasattr(call, "eps") else call.epsilon
    mode, (n, c, *size) = "train" if is_training else "infer", x.shape
    case = BNorm(
        mode=mode, n=n, c=c, size=tuple(size), eps=eps, dtype=type_of(x), layout=layout_of(x)
    )
    running = {} if is_training else {"running_mean": call.running_mean}
    running["running_var"] = x.new_ones(c) if is_training else call.running_var
    scale = x.new_ones(c) if call.weight is None else call.weight
    upstream = None if dy is None else with_space(dy)
    inputs = present(x=x, scale=scale, bias=getattr(call, "bias", None), dy=upstream, **running)

    def named(outputs: Any) -> dict[str, Tensor | None]:
        first = None if outputs[0] is None else with_space(outputs[0])
        return by_place(*results)([first, *outputs[1:]])

    # Only a CPU keeps statistics in a half type, which no bound allows for.
    is_exact = any(t is not None and t.itemsize > 2 for t in (x, call.weight, call.running_mean))
    return Reading(case, inputs, named, recompute, judges_values=is_exact)


def read_forward(call: Arguments) -> Reading:
    reading = reading_of(call, call.training, None, "y")

    def updated(again: Callable[..., Any]) -> Named:
        """The program's own statistics have changed by now, so these begin at 0 and 1."""
        mean, var = torch.zeros_like(call.running_mean), torch.ones_like(call.running_var)
        factor = "momentum" if hasattr(call, "momentum") else "exponential_average_factor"
        again(running_mean=mean, running_var=var, **{factor: BNorm.momentum})
        return {"new_mean": mean, "new_var": var}

    keeps_statistics = call.training and call.running_mean is not None
    return replace(reading, left_behind=updated) if keeps_statistics else reading


def read_backward(call: Arguments) -> Reading:
    dy = call.grad_out if hasattr(call, "grad_out") else call.grad_output
    return reading_of(call, getattr(call, "train", True), dy, "dx", "dscale", "dbias")


def recompute(
    case: BNorm, inputs: Named, names: Collection[str], allowance: Allowance
) -> Iterator[Piece]:
    axes = (0, *range(2, case.rank + 2))
    for channels in parts(case.c, case.values_per_channel):
        t = {n: (own[channels] if own.ndim == 1 else own[:, channels]) for n, own in inputs.items()}
        t = {name: tensor.double() for name, tensor in t.items()}
        x, zeros = t["x"], torch.zeros_like(t["scale"])
        t = {"bias": zeros, "running_mean": zeros, "dy": x.new_zeros((1,) * x.ndim)} | t
        scale, bias, mean, variance = (
            t[name].view(1, -1, *[1] * case.rank)
            for name in ("scale", "bias", "running_mean", "running_var")
        )
        if case.training:
            variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
        deviation, dy = (variance + case.eps).sqrt(), t["dy"]
        normalised = (x - mean) / deviation
        if "y" in names:
            count, right = case.values_per_channel, {"y": scale * normalised + bias}
            right["new_mean"] = case.momentum * mean.ravel()
            right["new_var"] = 1 + case.momentum * (
                variance.ravel() * count / max(count - 1, 1) - 1
            )
        else:
            right = {"dscale": (dy * normalised).sum(axes), "dbias": dy.sum(axes)}
            shared = right["dbias"].view_as(scale) + normalised * right["dscale"].view_as(scale)
            right["dx"] = (
                scale / deviation * (dy - case.training * shared / case.values_per_channel)
            )
        bounds: Any = bnorm_bounds(case, solved(inputs=t, expected=right))
        # Nothing is promised of a channel whose statistics overflow.
        squares, most = (x**2).sum(axes), overflows_at(case, "scale")
        for name in names:
            place = (channels,) if right[name].ndim == 1 else (slice(None), channels)
            is_lost = (squares >= most).view(-1, *[1] * (right[name].ndim - 2))
            yield Piece(name, place, right[name], bounds[name].masked_fill(is_lost, torch.inf))


RUNNING = ("running_mean", "running_var")
KERNELS = [
    Kernel("CUDA", "cudnn_batch_norm", read_forward, (0,), written=RUNNING),
    Kernel("CUDA", "cudnn_batch_norm_backward", read_backward, (0, 1, 2)),
    Kernel("CPU", "native_batch_norm", read_forward, (0,), written=RUNNING),
    Kernel("CPU", "native_batch_norm_backward", read_backward, (0, 1, 2)),
]
