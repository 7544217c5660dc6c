"""An RNN's inputs, bounds and trials. docs/judging.md derives them."""

import math

import numpy as np
from numpy.random import Generator

from ...cases import Effort, Tensors
from ...numerics import Assignment, Bounds, Fill, Problem, Trial, simulated
from ...numerics.fills import signs
from ...numerics.rounding import accumulation, underflow
from .case import Rnn
from .dropout import draw_transparent, dropout_trials
from .mirrored import mirrored_trial
from .widened import is_widened, narrowed, widened_trial

BYTES_PER_VALUE = 40
GIVEN_MARGIN = 4


def draw_rnn(case: Rnn, fill: Fill, rng: Generator) -> Tensors:
    if case.dropout:
        return draw_transparent(case, rng)
    tensors = {}
    for name, shape in case.shapes.items():
        # Recurrent weights this small make rounding errors fade instead of growing step by step.
        deviation = 0.5 if name.startswith(("w_hh", "b_")) else 1.0
        if name.startswith("w_"):
            deviation /= math.sqrt(shape[1])
        tensors[name] = deviation * rng.uniform(-math.sqrt(3), math.sqrt(3), shape)
    if case.mode == "relu":
        keep_off_the_kink(case, tensors, rng)
    return tensors


def keep_off_the_kink(case: Rnn, tensors: Tensors, rng: Generator) -> None:
    """Let one signal of +1 or -1 dominate every pre-activation, so rounding cannot flip a relu.

    Input channel 0 carries the signal. Units 0 and 1 hand its positive and its negative part on
    to the next layer; a layer of one unit can hand on only a positive signal.
    """
    tensors["x"][..., 0] = signs((case.t, case.n), rng) if case.h > 1 or case.layers == 1 else 1
    for name in case.weight_shapes:
        tensors[name] /= 10
        tensors[name][:2] /= case.layers
    for sweep in range(case.sweeps):
        response = signs((case.h,), rng)
        response[:2] = (1, -1)[: case.h]
        w_ih = tensors[f"w_ih_{sweep}"]
        w_ih[:, 0] = response
        if sweep >= case.directions and case.h > 1:
            w_ih[:, 1] = -response


def rnn_bounds(case: Rnn, problem: Problem) -> Bounds:
    limits = simulated(case, problem, case.precision.product_unit)
    for name in case.weight_shapes:
        if (expected := problem.expected.get(f"d{name}")) is not None:
            typical = np.sqrt(np.mean(expected**2))
            limits[f"d{name}"] += accumulation(case, sum(case.lengths)) * typical
    if problem.fill is Fill.GIVEN:
        # Trained weights may magnify errors, and tiny gradients underflow in each term of a sum.
        terms = max(sum(case.lengths), case.gates * case.h)
        return {n: GIVEN_MARGIN * own + terms * underflow(case, n) for n, own in limits.items()}
    return limits


def rnn_trials(given: Assignment) -> tuple[Trial, ...]:
    if Fill.GIVEN in given.fills:
        return given.plain_trials()
    if given.case.dropout:
        return dropout_trials(given)
    if is_widened(case := given.case):
        return (widened_trial(given),)
    (real,) = given.plain_trials()
    return (real, mirrored_trial(case, real)) if case.has_cudnns_weights else (real,)


def rnn_effort(case: Rnn) -> Effort:
    """Its tensors are all kept whole."""
    solved = narrowed(case) if is_widened(case) else case
    elements = sum(case.sizes.values()) + solved.gate_values
    return Effort(case.products, solved, solved.products, BYTES_PER_VALUE * elements)
