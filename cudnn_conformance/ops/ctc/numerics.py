"""A CTC loss's inputs and bounds. docs/judging.md derives them."""

import math

import numpy as np
from numpy.random import Generator

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.fills import signs
from ...numerics.rounding import ROUNDINGS, accumulation
from .case import Ctc

LEAD = 3  # of an aligned logit, over the log of all the others together


def ctc_fills(case: Ctc) -> tuple[Fill, ...]:
    return (Fill.ALIGNED, *[Fill.BLOCKED] * case.zeroinf, Fill.REAL)


def draw_ctc(case: Ctc, fill: Fill, rng: Generator) -> Tensors:
    x = rng.standard_normal(case.shapes["x"])
    if fill is Fill.ALIGNED:  # as from a trained model, whose small loss allows a small error
        for sample, (labels, steps) in enumerate(zip(case.targets, case.lengths, strict=True)):
            states = np.array([0, *(state for label in labels for state in (label, 0))])
            path = states[(2 * np.arange(steps) + 1) * len(states) // (2 * steps)]
            x[np.arange(steps), sample, path] += math.log(case.c) + LEAD
    if fill is Fill.BLOCKED:
        x[:, 0, case.targets[0][0]] = -np.inf
    # Powers of two scale a gradient exactly.
    return {"x": x, "dy": signs((case.n,), rng) * 2.0 ** rng.integers(-1, 2, case.n)}


def ctc_bounds(case: Ctc, problem: Problem) -> Bounds:
    x, dy = problem.inputs["x"], abs(problem.inputs["dy"])[:, None]
    loss, unit = problem.expected["y"], case.precision.storage.unit
    is_infinite = np.isinf(loss)
    # Each step rounds a logarithm that can be as large as the loss, and a softmax.
    size = np.where(is_infinite, 0, loss) + math.sqrt(case.c) + x.max(initial=0)
    error = accumulation(case, 1) * np.sqrt(case.lengths) * size
    # The gradient is a chance less a share of all paths, which is as inexact as their logarithms.
    chance = np.exp(x - np.logaddexp.reduce(x, axis=2, keepdims=True))
    dx = error[:, None] * (2 * chance * dy + abs(problem.expected["dx"])) + ROUNDINGS * unit * dy
    return {"y": error, "dx": np.where(is_infinite[:, None], np.inf, dx)}
