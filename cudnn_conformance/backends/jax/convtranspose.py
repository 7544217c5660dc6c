"""Transposed convolutions in JAX."""

import jax
from jax import Array

from ...cases.base import Tensors
from ...ops.convtranspose.case import ConvTranspose
from ..common import Passes, in_layout
from .conv import convolve, with_bias
from .programs import Named, differentiate


def run(case: ConvTranspose, inputs: Tensors) -> Passes:
    return differentiate(case, inputs, forward, uses_cudnn=True)


def forward(case: ConvTranspose, x: Array, w: Array, b: Array | None = None) -> Named:
    # Unlike lax.conv_transpose, this takes groups; both give XLA the same reversed kernel.
    like_y = jax.ShapeDtypeStruct(in_layout(case, case.n, case.k, case.out), x.dtype)
    (y,) = jax.linear_transpose(lambda y: convolve(case, y, w, case.net_pad), like_y)(x)
    return {"y": with_bias(case, y, b)}
