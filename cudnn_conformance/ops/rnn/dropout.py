"""Dropout between layers, judged on a network through which its mask shows.

cuDNN does not return the mask. But if each unit only passes on the same unit of the layer below,
and remembers nothing, then y is positive just where every layer kept that unit.
"""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from ...cases import FLOAT32, Tensors
from ...numerics import Assignment, Bounds, Fill, Problem, Trial, generator
from ...numerics.dropout import DropoutTrial, rates_of
from .case import Rnn

WIDE = 20  # a bias that opens or shuts a gate fully
# Each gate's bias. None marks the rows that carry the signal.
GATES = {"lstm": (WIDE, -WIDE, None, WIDE), "gru": (0, -WIDE, None)}
LEAST_KEPT = 0.03  # 64 layers of LSTM shrink a kept value to 0.12
RESULTS = frozenset({"y", "dx"})
LAGS = ((0, 1), (1, 1), (2, 1), (2, 32))  # the next step, sample and unit, and a warp apart


class SecondTrial(DropoutTrial):
    label = "second"


def draw_transparent(case: Rnn, rng: Generator) -> Tensors:
    tensors = {name: np.zeros(shape) for name, shape in case.shapes.items()}
    tensors["x"] = rng.uniform(0.5, 1, case.shapes["x"])
    # Above two layers, a gradient of a final state would pass only some of the masks.
    for name in case.upstream_shapes if case.layers == 2 else ["dy"]:
        tensors[name] = rng.uniform(-1, 1, case.shapes[name])
    gates = GATES.get(case.mode, (None,))
    for sweep in range(case.sweeps):
        carrying = tensors[f"w_ih_{sweep}"].reshape(case.gates, case.h, -1)[gates.index(None)]
        if sweep < case.directions:
            carrying[...] = rng.uniform(1, 2, carrying.shape) / case.c
        else:
            units, first = np.arange(case.state_size), sweep % case.directions * case.state_size
            carrying[units, first + units] = 1 - case.dropout  # or the values would grow
        if case.gates > 1:
            tensors[f"b_ih_{sweep}"] = np.repeat([bias or 0.0 for bias in gates], case.h)
        if case.proj:
            tensors[f"w_hr_{sweep}"] = np.eye(case.proj, case.h)
    return tensors


def kept_in(y: np.ndarray) -> Tensors:
    return {"keep": y > LEAST_KEPT}


def dropout_trials(given: Assignment) -> tuple[Trial, ...]:
    """Two, on other values, as a warm call that returned an old result would look right."""
    case, trials = given.case, []
    rate = 1 - (1 - case.dropout) ** (case.layers - 1)
    over = ((0, 1), (0, 2), (1, 2))  # a unit, a sample or a step that is lost looks dropped
    rates = partial(rates_of, counted=case.live[..., None], rate=rate, summed_over=over, lags=LAGS)
    for kind, label in ((DropoutTrial, Fill.REAL), (SecondTrial, SecondTrial.label)):
        inputs = given.inputs(Fill.REAL, label)
        exact = {name: tensor.astype(np.float64) for name, tensor in inputs.items()}
        problem = Problem(Fill.REAL, exact, given.solve, generator(case, "noise", given.seed))
        trials.append(kind(inputs, problem, {}, RESULTS, partial(solved, given), rates))
    return tuple(trials)


def solved(given: Assignment, problem: Problem) -> tuple[Tensors, Bounds]:
    case, inputs = given.case, dict(problem.inputs)
    masks = [inputs.pop("keep"), *[True] * (case.layers - 2)]
    masked = Problem(problem.fill, inputs, partial(problem.reference, masks=masks), problem.rng)
    bounds = given.bounds(case, masked)
    for name in bounds.keys() & {"dh0", "dc0"}:  # all that leaks through a shut gate
        bounds[name] += case.precision.product_unit
    if case.gates > 1 and case.layers > 2:  # a unit that only a later layer drops still leaks
        for name in RESULTS:
            bounds[name] += 2 * case.layers * math.exp(-WIDE)
    if case.dtype == "fp64":  # cuDNN takes the rate as a float, and scales by a float
        for name, expected in masked.expected.items():
            bounds[name] += case.layers * FLOAT32.unit * max(abs(expected).max(), 1)
    return dict(masked.expected), bounds | unknowable(case, bounds)


def unknowable(case: Rnn, bounds: Bounds) -> Bounds:
    """The bounds of what depends on more than y shows."""
    if case.layers > 2:  # only the product of the masks shows
        return dict.fromkeys(bounds.keys() - RESULTS, np.inf)
    upper = range(case.directions, case.sweeps)
    if case.mode == "relu":  # a dropped unit lies on the kink, where any slope is right
        weights = (f"d{name}" for name in case.weight_shapes if int(name[5:]) in upper)
        return dict.fromkeys(weights, np.inf)
    # Each direction draws a mask of its own, and shows it only on the half that it passes on.
    halves = np.arange(case.directions * case.state_size) // case.state_size
    names = {f"dw_ih_{sweep}": sweep % case.directions for sweep in upper}
    return {name: np.where(halves == own, bounds[name], np.inf) for name, own in names.items()}
