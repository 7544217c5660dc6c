"""Bilinear sampling of an image at given points, with zeros around it.

The grid is (sample, row, column, 2). Its last axis holds x and then y, where -1 is the centre of
the first pixel and 1 that of the last.
"""

from itertools import product

import numpy as np


def gridsample(x: np.ndarray, grid: np.ndarray, dy: np.ndarray) -> dict[str, np.ndarray]:
    last = np.array(x.shape[:1:-1]) - 1
    point = (grid + 1) / 2 * last
    x, dy = np.moveaxis(x, 1, -1), np.moveaxis(dy, 1, -1)
    y, dx, dpoint = np.zeros_like(dy), np.zeros_like(x), np.zeros_like(grid)
    sample = np.arange(len(x))[:, None, None]
    for step in map(np.array, product((0, 1), repeat=2)):
        pixel = np.floor(point) + step
        shares = 1 - abs(point - pixel)
        is_inside = ((pixel >= 0) & (pixel <= last)).all(-1, keepdims=True)
        column, row = np.moveaxis(pixel.clip(0, last).astype(int), -1, 0)
        weight, value = shares.prod(-1, keepdims=True), x[sample, row, column] * is_inside
        y += weight * value
        np.add.at(dx, (sample, row, column), weight * is_inside * dy)
        dpoint += (value * dy).sum(-1, keepdims=True) * (2 * step - 1) * shares[..., ::-1]
    return {"y": np.moveaxis(y, -1, 1), "dx": np.moveaxis(dx, -1, 1), "dgrid": dpoint * last / 2}
