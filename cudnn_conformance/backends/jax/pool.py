"""Pooling in JAX."""

import math
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...ops.pool.case import Pool
from ..layouts import in_layout
from .programs import Named, differentiate


def forward(case: Pool, x: Array) -> Named:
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


run = partial(differentiate, forward=forward, uses_cudnn=False)
