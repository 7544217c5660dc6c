"""Convolutions: plain, transposed and fused."""

import math
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ....cases import CaseError
from ....numerics import Allowance
from ....ops.conv.case import Conv
from ....ops.conv.numerics import given_bound
from ....ops.convtranspose.case import ConvTranspose
from ....ops.given import overflows_at
from ..kernels import (
    Arguments,
    Kernel,
    Named,
    Piece,
    Reading,
    by_place,
    layout_of,
    may_use_tf32,
    parts,
    present,
    solved,
    type_of,
)


def case_of(call: Arguments, x: Tensor, **words: Any) -> Conv:
    w, is_transposed = call.weight, getattr(call, "transposed", False)
    words |= {
        "n": len(x),
        "c": x.shape[1],
        "size": tuple(x.shape[2:]),
        "kernel": tuple(w.shape[2:]),
        "stride": tuple(call.stride),
        "pad": tuple((side, side) for side in call.padding),
        "dilation": tuple(call.dilation),
        "groups": call.groups,
        "dtype": type_of(x, getattr(call, "allow_tf32", may_use_tf32("conv"))),
        "layout": layout_of(x, w),
    }
    if is_transposed:
        return ConvTranspose(**words, k=w.shape[1] * call.groups, outpad=tuple(call.output_padding))
    return Conv(**words, k=len(w))


def is_watched(call: Arguments) -> bool:
    if not call.input.is_cuda:
        return call.input.numel() > 0
    window = (call.stride, call.padding, call.dilation, call.transposed, call.output_padding)
    backend = torch._C._select_conv_backend(call.input, call.weight, None, *window, call.groups)
    return backend.name.startswith("Cudnn")


def read_forward(call: Arguments) -> Reading | None:
    if not is_watched(call):
        return None
    case = case_of(call, call.input, bias=call.bias is not None)
    inputs = present(x=call.input, w=call.weight, b=call.bias)
    return Reading(case, inputs, by_place("y"), recompute)


def read_backward(call: Arguments) -> Reading | None:
    if not is_watched(call):
        return None
    inputs = {"x": call.input, "w": call.weight, "dy": call.grad_output}
    return Reading(case_of(call, call.input), inputs, by_place("dx", "dw"), recompute)


def read_fused(call: Arguments) -> Reading:
    if getattr(call, "alpha", None) not in (None, 1):
        raise CaseError("no id has a scaled residual")
    inputs = present(x=call.self, w=call.weight, b=call.bias, z=getattr(call, "z", None))
    case = case_of(call, call.self, bias="b" in inputs, residual="z" in inputs, relu=True)
    return Reading(case, inputs, by_place("y"), recompute)


class Taps:
    """The three passes of a plain convolution, as a matrix product for each tap of the kernel."""

    def __init__(self, case: Conv) -> None:
        self.case, (self.space, self.positions) = case, case.space_and_positions
        # A transposed convolution may have output past the last window.
        axes = zip(self.space, self.positions, case.stride, case.span, case.pad, strict=True)
        self.pad = [(p, max((n - 1) * s + span - size - p, 0)) for size, n, s, span, (p, _) in axes]

    def padded(self, x: Tensor) -> Tensor:
        return F.pad(x, [side for sides in reversed(self.pad) for side in sides])

    def grouped(self, tensor: Tensor) -> Tensor:
        return tensor.unflatten(1, (self.case.groups, -1))

    def each(self, padded: Tensor, w: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Views of the input under a tap, and of that tap's weights, each by groups."""
        case, by_group = self.case, w.unflatten(0, (self.case.groups, -1))
        for tap in product(*map(range, case.kernel)):
            axes = zip(tap, case.dilation, self.positions, case.stride, strict=True)
            under: Any = (slice(i * d, i * d + (n - 1) * s + 1, s) for i, d, n, s in axes)
            yield self.grouped(padded)[..., *under], by_group[..., *tap]

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        y = x.new_zeros(len(x), len(w), *self.positions)
        for under, weights in self.each(self.padded(x), w):
            self.grouped(y).add_(torch.einsum("ngc...,gkc->ngk...", under, weights))
        return y

    def data_gradient(self, dy: Tensor, w: Tensor) -> Tensor:
        dx = self.padded(dy.new_zeros(len(dy), w.shape[1] * self.case.groups, *self.space))
        for under, weights in self.each(dx, w):
            under += torch.einsum("ngk...,gkc->ngc...", self.grouped(dy), weights)
        inside: Any = (
            slice(p, p + size) for size, (p, _) in zip(self.space, self.pad, strict=True)
        )
        return dx[..., *inside]

    def filter_gradient(self, x: Tensor, dy: Tensor) -> Tensor:
        dw, rows = x.new_zeros(self.case.filter_shape), self.grouped(dy).flatten(3)
        for under, weights in self.each(self.padded(x), dw):
            weights += torch.einsum("ngkp,ngcp->gkc", rows, under.flatten(3))
        return dw

    def sum_for(self, name: str, t: Named) -> Tensor:
        calls: dict[str, tuple[Any, str, str]]
        if self.case.slides_over_output:
            calls = {"y": (self.data_gradient, "x", "w"), "dx": (self.forward, "dy", "w")}
            calls["dw"] = (self.filter_gradient, "dy", "x")
        else:
            calls = {"y": (self.forward, "x", "w"), "dx": (self.data_gradient, "dy", "w")}
            calls["dw"] = (self.filter_gradient, "x", "dy")
        function, first, second = calls[name]
        total = function(t[first], t[second])
        if name == "y" and "b" in t:
            total += t["b"].view(-1, *[1] * self.case.rank)
        return total + t["z"] if "z" in t else total


def recompute(
    case: Conv, inputs: Named, names: Collection[str], allowance: Allowance
) -> Iterator[Piece]:
    def piece(name: str, place: tuple[slice, ...], right: Tensor, squares: Tensor) -> Piece:
        spread = squares.sqrt()
        allowed = allowance(name, solved(expected={name: right}, spread={name: spread}))
        bound: Any = sum(allowed.values(), given_bound(case, name, right, spread))
        is_large = spread >= overflows_at(case, name)
        return Piece(name, place, right.clamp(min=0) if case.relu else right, bound, is_large)

    taps, dw, dw_squares = Taps(case), 0, 0
    largest = max(math.prod(shape[1:]) for shape in (case.shapes["x"], case.output_shape))
    for samples in parts(case.n, largest):
        wide = {n: (t if n in ("w", "b") else t[samples]).double() for n, t in inputs.items()}
        squared = {name: tensor**2 for name, tensor in wide.items()}
        for name in names:
            right, squares = taps.sum_for(name, wide), taps.sum_for(name, squared)
            if name == "dw":
                dw, dw_squares = dw + right, dw_squares + squares  # type: ignore[assignment]
            else:
                yield piece(name, (samples,), right, squares)
    if "dw" in names:
        yield piece("dw", (), dw, dw_squares)  # type: ignore[arg-type]


BATCHED = ("input", "grad_output", "self", "z")
KERNELS = [
    # A traced model calls the inner one.
    Kernel("CUDA", "_convolution", read_forward, (0,), BATCHED),
    Kernel("CPU", "convolution", read_forward, (0,), BATCHED),
    *(
        Kernel(own, "convolution_backward", read_backward, (0, 1), BATCHED)
        for own in ("CUDA", "CPU")
    ),
    Kernel("CUDA", "cudnn_convolution_relu", read_fused, (0,), BATCHED),
    Kernel("CUDA", "cudnn_convolution_add_relu", read_fused, (0,), BATCHED),
]
