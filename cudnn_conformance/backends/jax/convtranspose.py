"""Transposed convolutions in JAX."""

from functools import partial

import jax
from jax import Array

from ...ops.convtranspose.case import ConvTranspose
from ..layouts import in_layout
from .conv import convolve, with_bias
from .programs import Named, differentiate


def forward(case: ConvTranspose, x: Array, w: Array, b: Array | None = None) -> Named:
    # Unlike lax.conv_transpose, this takes groups; both give XLA the same reversed kernel.
    like_y = jax.ShapeDtypeStruct(in_layout(case, case.n, case.k, case.out), x.dtype)
    (y,) = jax.linear_transpose(lambda y: convolve(case, y, w, case.net_pad), like_y)(x)
    return {"y": with_bias(case, y, b)}


run = partial(differentiate, forward=forward, uses_cudnn=True)
