"""A convolution's inputs and bounds. docs/judging.md derives them."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.fills import term_limit, thin, values
from ...numerics.rounding import ROUNDINGS, accumulation, exact_while_it_fits, underflow
from .case import Conv

WIDE_TERMS = 2


def draw_conv(case: Conv, fill: Fill, rng: Generator) -> Tensors:
    if case.is_integer and fill is Fill.REAL:
        return draw_wide_integers(case, rng)
    tensors = {name: values(shape, fill, rng) for name, shape in case.shapes.items()}
    room = {name: term_limit(case, fill) / terms for name, terms in case.sum_lengths.items()}
    if not case.gradient_passes:
        thin(tensors["w"], room["y"], rng, ends=(1,) * (2 + case.rank))
        return tensors
    if fill is Fill.THIN:
        # Each sum has two of the three operands. These densities give all sums the same length.
        product = math.sqrt(room["y"] * room["dx"] * room["dw"])
        for name in ("x", "w", "dy"):
            without_it = room[{"x": "dx", "w": "dw", "dy": "y"}[name]]
            thin(tensors[name], product / without_it, rng, ends=(1,) * (2 + case.rank))
        return tensors

    dy_density = min(1, room["db"] if case.bias else math.sqrt(room["dw"]))
    reach = tuple(map(sum, zip(case.span, case.stride, strict=True)))
    thin(tensors["dy"], dy_density, rng, ends=(1, case.k, *[1] * case.rank))
    thin(tensors["x"], room["dw"] / dy_density, rng, ends=(1, case.c, *reach))
    thin(tensors["w"], min(room["y"], room["dx"]), rng, ends=(1,) * (2 + case.rank))
    return tensors


def draw_wide_integers(case: Conv, rng: Generator) -> Tensors:
    """Each product has one factor from the whole range. Sums are short, so only some saturate."""
    tensors = {name: rng.integers(-128, 128, shape) * 1.0 for name, shape in case.shapes.items()}
    for name, parity in (("x", 0), ("w", 1)):
        is_small = np.arange(case.shapes[name][1]) % case.c_per_group % 2 != parity
        tensors[name][:, is_small] = np.sign(tensors[name][:, is_small])
    thin(tensors["w"], WIDE_TERMS / case.sum_lengths["y"], rng, ends=(1,) * (2 + case.rank))
    return tensors


def conv_bounds(case: Conv, problem: Problem) -> Bounds:
    if case.is_integer:
        return {"y": 0.0}
    unit = case.precision.product_unit
    if problem.fill is Fill.GIVEN:
        return {n: given_bound(case, n, r, problem.spread[n]) for n, r in problem.expected.items()}
    if problem.fill is not Fill.REAL:
        return {name: exact_while_it_fits(r, unit) for name, r in problem.expected.items()}
    limits: Bounds = {}
    for name, spread in problem.spread.items():
        terms = min(case.sum_lengths[name], term_limit(case, problem.fill))
        rounding = ROUNDINGS * unit * (abs(problem.expected[name]) + spread)
        limits[name] = rounding + accumulation(case, terms) * spread + underflow(case, name)
    return limits


def given_bound(case: Conv, name: str, expected: Any, spread: Any) -> Any:
    """A program's terms may share their sign, and then a sum's roundings add up. For any arrays."""
    terms, precision = case.sum_lengths[name], case.precision
    summing = accumulation(case, terms) + terms * precision.accumulator.unit
    return (ROUNDINGS * precision.product_unit + summing) * (abs(expected) + spread)
