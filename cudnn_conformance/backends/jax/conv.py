"""Convolutions in JAX."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ...cases import Padding
from ...ops.conv.case import Conv
from .programs import Named, differentiate, precision_of, spread


def forward(
    case: Conv, x: Array, w: Array, b: Array | None = None, z: Array | None = None
) -> Named:
    y = convolve(case, x, w, case.pad)
    return {"y": with_bias(case, y, b) if case.gradient_passes else fused(case, y, b, z)}


def fused(case: Conv, y: Array, b: Array | None, z: Array | None) -> Array:
    """Written as a model would write it, which is also what XLA recognises."""
    y = y.astype(jnp.float32) if case.is_integer else y
    y = y if b is None else y + spread(case, b)
    y = y if z is None else y + z.astype(y.dtype)
    y = jax.nn.relu(y) if case.relu else y
    if case.is_integer:
        return lax.clamp(jnp.float32(-128), y, jnp.float32(127)).astype(jnp.int8)
    return y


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
        preferred_element_type=jnp.int32 if case.is_integer else None,
    )


def with_bias(case: Conv, y: Array, b: Array | None) -> Array:
    """Added in the accumulator's type, or its gradient would be summed in a half type."""
    if b is None:
        return y
    wide = case.precision.accumulator.name
    return (y.astype(wide) + spread(case, b.astype(wide))).astype(y.dtype)


run = partial(differentiate, forward=forward, uses_cudnn=True)
