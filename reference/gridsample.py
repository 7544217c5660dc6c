"""Bilinear sampling of an image at given points, with zeros around it.

The grid is (sample, row, column, 2). Its last axis holds x and then y, where -1 is the centre of
the first pixel and 1 that of the last.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np


def gridsample(x: np.ndarray, grid: np.ndarray, dy: np.ndarray) -> dict[str, np.ndarray]:
    n, c, height, width = x.shape
    row, column = (grid[..., 1] + 1) / 2 * (height - 1), (grid[..., 0] + 1) / 2 * (width - 1)
    first_of_plane = (np.arange(n * c) * height * width).reshape(n, c, 1, 1)
    y, dx, drow, dcolumn = np.zeros_like(dy), np.zeros(x.size), 0, 0
    for (i, i_share, i_slope), (j, j_share, j_slope) in product(
        neighbours(row, height), neighbours(column, width)
    ):
        place = first_of_plane + (i * width + j)[:, None]
        weight, value = (i_share * j_share)[:, None], x.take(place)
        y += weight * value
        dx += np.bincount(place.ravel(), (weight * dy).ravel(), x.size)
        dweight = (value * dy).sum(1)
        drow += dweight * i_slope * j_share
        dcolumn += dweight * i_share * j_slope
    dgrid = np.stack([dcolumn * (width - 1) / 2, drow * (height - 1) / 2], axis=-1)
    return {"y": y, "dx": dx.reshape(x.shape), "dgrid": dgrid}


def neighbours(point: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, ...]]:
    """For the pixel on each side of a point: its index, its share, and the slope of that."""
    for step, slope in ((0, -1), (1, 1)):
        pixel = np.floor(point) + step
        is_inside = (pixel >= 0) & (pixel < size)
        share = (1 - abs(point - pixel)) * is_inside
        yield pixel.clip(0, size - 1).astype(int), share, slope * is_inside.astype(np.int8)
