"""Batch norm in JAX."""

from functools import partial

from jax import Array, lax

from ...ops.bnorm.case import BNorm
from .programs import Named, differentiate, spread


def forward(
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


run = partial(differentiate, forward=forward, uses_cudnn=False)
