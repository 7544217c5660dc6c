"""Convolutions, pooling and batch norm in JAX."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...cases.base import Padding, SpatialCase, Tensors
from ...cases.ops import BNorm, Conv, ConvTranspose, Pool
from ..common import Passes
from .programs import Named, differentiate, precision_of


def conv(case: Conv, inputs: Tensors) -> Passes:
    return differentiate(case, inputs, conv_forward, uses_cudnn=True)


def convtranspose(case: ConvTranspose, inputs: Tensors) -> Passes:
    return differentiate(case, inputs, convtranspose_forward, uses_cudnn=True)


def pool(case: Pool, inputs: Tensors) -> Passes:
    return differentiate(case, inputs, pool_forward, uses_cudnn=False)


def bnorm(case: BNorm, inputs: Tensors) -> Passes:
    return differentiate(case, inputs, bnorm_forward, uses_cudnn=False)


def conv_forward(case: Conv, x: Array, w: Array, b: Array | None = None) -> Named:
    return {"y": with_bias(case, convolve(case, x, w, case.pad), b)}


def convtranspose_forward(case: ConvTranspose, x: Array, w: Array, b: Array | None = None) -> Named:
    # Unlike lax.conv_transpose, this takes groups; both give XLA the same reversed kernel.
    like_y = jax.ShapeDtypeStruct(in_layout(case, case.n, case.k, case.out), x.dtype)
    (y,) = jax.linear_transpose(lambda y: convolve(case, y, w, case.net_pad), like_y)(x)
    return {"y": with_bias(case, y, b)}


def convolve(case: Conv, x: Array, w: Array, pad: Padding) -> Array:
    axes = range(case.rank + 2)
    order = (0, axes[-1], *axes[1:-1]) if case.channels_last else tuple(axes)
    return lax.conv_general_dilated(
        x,
        w,
        case.stride,
        pad,
        rhs_dilation=case.dilation,
        dimension_numbers=lax.ConvDimensionNumbers(order, order, order),
        feature_group_count=case.groups,
        precision=precision_of(case),
    )


def with_bias(case: Conv, y: Array, b: Array | None) -> Array:
    """Added in the accumulator's type, or its gradient would be summed in a half type."""
    if b is None:
        return y
    wide = case.precision.accumulator.name
    return (y.astype(wide) + spread(case, b.astype(wide))).astype(y.dtype)


def pool_forward(case: Pool, x: Array) -> Named:
    window = (
        in_layout(case, 1, 1, case.kernel),
        in_layout(case, 1, 1, case.stride),
        in_layout(case, (0, 0), (0, 0), case.pad),
    )
    if case.mode == "max":
        return {"y": lax.reduce_window(x, np.array(-np.inf, x.dtype), lax.max, *window)}
    wide = x.astype(case.precision.accumulator.name)
    divisor = math.prod(case.kernel) if case.mode == "avgpad" else taps_inside(case, wide.dtype)
    return {"y": (lax.reduce_window(wide, 0.0, lax.add, *window) / divisor).astype(x.dtype)}


def taps_inside(case: Pool, dtype: Any) -> Any:
    """Counted by axis: XLA would take seconds to fold a sum over windows of ones."""
    counts: Any = 1
    for axis, (size, taps) in enumerate(zip(case.size, case.kernel, strict=True)):
        shape = in_layout(case, 1, 1, case.out)
        place = lax.broadcasted_iota(np.int64, shape, axis + (1 if case.channels_last else 2))
        first = place * case.stride[axis] - case.pad[axis][0]
        counts = counts * (jnp.minimum(first + taps, size) - jnp.maximum(first, 0))
    return counts.astype(dtype)


def bnorm_forward(
    case: BNorm, x: Array, scale: Array, bias: Array, running_mean: Array, running_var: Array
) -> Named:
    wide = x.astype(case.precision.accumulator.name)
    mean, var, updated = running_mean, running_var, {}
    if case.training:
        axes = tuple(range(x.ndim - 1)) if case.channels_last else (0, *range(2, x.ndim))
        count = case.values_per_channel
        mean = lax.reduce_sum(wide, axes) / count
        var = lax.reduce_sum(lax.square(wide - spread(case, mean)), axes) / count
        unbiased_var = var * (count / max(count - 1, 1))
        updated = {
            "new_mean": running_mean + case.momentum * (mean - running_mean),
            "new_var": running_var + case.momentum * (unbiased_var - running_var),
        }
    gain = scale * lax.rsqrt(var + case.eps)
    y = (wide - spread(case, mean)) * spread(case, gain) + spread(case, bias)
    return {"y": y.astype(x.dtype), **updated}


def in_layout(case: SpatialCase, batch: Any, channel: Any, space: tuple[Any, ...]) -> Any:
    return (batch, *space, channel) if case.channels_last else (batch, channel, *space)


def spread(case: SpatialCase, per_channel: Array) -> Array:
    return per_channel.reshape(in_layout(case, 1, -1, (1,) * case.rank))
