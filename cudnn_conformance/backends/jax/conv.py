"""Convolutions in JAX."""

from functools import partial

from jax import Array, lax

from ...cases import Padding
from ...ops.conv.case import Conv
from .programs import Named, differentiate, precision_of, spread


def forward(case: Conv, x: Array, w: Array, b: Array | None = None) -> Named:
    return {"y": with_bias(case, convolve(case, x, w, case.pad), b)}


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


run = partial(differentiate, forward=forward, uses_cudnn=True)
