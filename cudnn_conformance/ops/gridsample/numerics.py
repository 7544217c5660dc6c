"""A grid sampling's inputs and bounds. docs/judging.md derives them."""

import math
from itertools import product

import numpy as np
from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.fills import signs
from ...numerics.rounding import ROUNDINGS, accumulation, underflow
from .case import GridSample

BEYOND = 1.5  # how many pixels past the image's ends the points reach
LARGEST_GRADIENT = 2**15  # fp16 holds it


def last_pixel(case: GridSample) -> np.ndarray:
    """Its x and y."""
    return np.array(case.size[::-1]) - 1


def draw_gridsample(case: GridSample, fill: Fill, rng: Generator) -> Tensors:
    shapes, last = case.shapes, last_pixel(case)
    points = rng.uniform(-BEYOND, last + BEYOND, shapes["grid"])
    if fill is Fill.INTEGER:  # on quarter pixels, and so also on whole ones and on the very edge
        x, dy = signs(shapes["x"], rng), signs(shapes["dy"], rng)
        points = np.round(4 * points) / 4
    else:
        x, dy = rng.uniform(-1, 1, shapes["x"]), rng.uniform(-1, 1, shapes["dy"])
    steepest = max(*last, 1) * case.c
    dy /= 2 ** max(math.ceil(math.log2(steepest / LARGEST_GRADIENT)), 0)
    return {"x": x, "grid": 2 * points / np.maximum(last, 1) - 1, "dy": dy}


def gridsample_bounds(case: GridSample, problem: Problem) -> Bounds:
    x, grid, dy = (problem.inputs[name] for name in ("x", "grid", "dy"))
    expected, last, unit = problem.expected, last_pixel(case), case.precision.storage.unit
    points = (grid + 1) / 2 * last
    # How far rounding may move a point, and the most that two neighbours differ.
    shift, contrast = ROUNDINGS * case.precision.accumulator.unit * (last + 1), 2 * abs(x).max()
    moved = shift.sum() * (case.size != (1, 1))
    squares = problem.reference(x=x**2, grid=grid, dy=dy**2)

    y = ROUNDINGS * unit * np.sqrt(squares["y"]) + moved * contrast
    # The points add their shares to a pixel one by one, rounding each time.
    terms = points_near_each_pixel(case, points)
    dx = ROUNDINGS * (1 + np.sqrt(terms)) * unit * (abs(expected["dx"]) + np.sqrt(squares["dx"]))
    dx += moved * terms * abs(dy).max()

    slope = last / 2 * contrast * np.sqrt((dy**2).sum(1))[..., None]
    dgrid = ROUNDINGS * unit * (abs(expected["dgrid"]) + slope)
    dgrid += (accumulation(case, case.c) + 2 * moved * math.sqrt(case.c)) * slope
    is_on_a_pixel = (abs(points - np.round(points)) <= shift) & (last > 0)  # the slope jumps there
    return {
        "y": y + underflow(case, "y"),
        "dx": dx + terms * underflow(case, "dx"),
        "dgrid": np.where(is_on_a_pixel, np.inf, dgrid + underflow(case, "dgrid")),
    }


def points_near_each_pixel(case: GridSample, points: np.ndarray) -> np.ndarray:
    """Those within one and a half pixels, in the shape of one channel of x."""
    (height, width), margin = case.size, 2
    nearest = (np.round(points) + margin).clip(0, last_pixel(case) + 2 * margin).astype(int)
    shape = (case.n, height + 2 * margin, width + 2 * margin)
    places = np.arange(case.n)[:, None, None], nearest[..., 1], nearest[..., 0]
    flat = np.ravel_multi_index(places, shape).ravel()
    counts = np.bincount(flat, minlength=math.prod(shape)).reshape(shape)
    around = product((1, 2, 3), repeat=2)
    return np.sum([counts[:, None, i : i + height, j : j + width] for i, j in around], axis=0)
