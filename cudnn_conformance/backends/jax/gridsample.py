"""Grid sampling in JAX, which has no path to cuDNN for it."""

from functools import partial

import jax
from jax import Array
from jax.scipy.ndimage import map_coordinates

from ...ops.gridsample.case import GridSample
from .programs import Named, differentiate


def forward(case: GridSample, x: Array, grid: Array) -> Named:
    """In the accumulator's type: a half type cannot tell the pixels of a wide image apart."""
    wide, channel = case.precision.accumulator.name, -1 if case.channels_last else 0
    points = [(grid[..., 1 - i].astype(wide) + 1) / 2 * (n - 1) for i, n in enumerate(case.size)]
    of_a_sample = jax.vmap(partial(map_coordinates, order=1), (channel, None), channel)
    return {"y": jax.vmap(of_a_sample)(x.astype(wide), points).astype(x.dtype)}


run = partial(differentiate, forward=forward, uses_cudnn=False)
