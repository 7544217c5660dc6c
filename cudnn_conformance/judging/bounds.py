"""How far an honest result may lie from the reference, per op. No bound knows any one case."""

import math
from functools import singledispatch

import numpy as np

from ..cases import BNorm, Case, Conv, Pool, Rnn
from ..cases.fills import Fill, term_limit
from ..cases.network import Network
from .rounding import ROUNDINGS, Bound, Problem, accumulation, exact_while_it_fits, underflow

Bounds = dict[str, Bound]

# Over the deviation that simulated rounding causes. In the fine types, long sums and functions
# such as tanh err by several units too, which the simulation leaves out.
FINE_MARGIN, COARSE_MARGIN = 10, 2.5


@singledispatch
def bounds(case: Case, problem: Problem) -> Bounds:
    raise NotImplementedError(f"no bounds are defined for {case.op}")


@bounds.register
def conv_bounds(case: Conv, problem: Problem) -> Bounds:
    unit = case.precision.product_unit
    if problem.fill is not Fill.REAL:
        return {name: exact_while_it_fits(r, unit) for name, r in problem.expected.items()}
    limits: Bounds = {}
    for name, spread in problem.spread.items():
        terms = min(case.sum_lengths[name], term_limit(case, problem.fill))
        rounding = ROUNDINGS * unit * (abs(problem.expected[name]) + spread)
        limits[name] = rounding + accumulation(case, terms) * spread + underflow(case, name)
    return limits


@bounds.register
def pool_bounds(case: Pool, problem: Problem) -> Bounds:
    unit = case.precision.storage.unit
    y, dx = problem.expected["y"], problem.expected["dx"]
    if case.mode == "max" and problem.fill is Fill.INTEGER:
        return {"y": 0.0, "dx": exact_while_it_fits(dx, unit)}

    x, dy = problem.inputs["x"], problem.inputs["dy"]
    magnitude = problem.reference(x=x if case.mode == "max" else abs(x), dy=abs(dy))
    summing = {name: accumulation(case, terms) for name, terms in case.sum_lengths.items()}
    y_bound = ROUNDINGS * unit * abs(y) + summing["y"] * magnitude["y"] + underflow(case, "y")
    # Overlapping windows may add their shares to dx one by one, rounding each time.
    roundings = ROUNDINGS + math.sqrt(case.sum_lengths["dx"])
    dx_bound = (roundings * unit + summing["dx"]) * magnitude["dx"]
    return {
        "y": 0.0 if case.mode == "max" else y_bound,
        "dx": dx_bound + case.sum_lengths["dx"] * underflow(case, "dx"),
    }


@bounds.register
def bnorm_bounds(case: BNorm, problem: Problem) -> Bounds:
    """Each result is bounded by the size of its terms before they cancel."""
    axes = (0, *range(2, case.rank + 2))
    count, unit = case.values_per_channel, case.precision.storage.unit
    x, dy = problem.inputs["x"], problem.inputs["dy"]
    scale, bias, running_mean, running_var = (
        abs(np.expand_dims(problem.inputs[name], axes))
        for name in ("scale", "bias", "running_mean", "running_var")
    )

    def mean(tensor: np.ndarray) -> np.ndarray:
        return tensor.mean(axes, keepdims=True)

    shift = mean(abs(x)) if case.training else running_mean
    deviation = np.sqrt((x.var(axes, keepdims=True) if case.training else running_var) + case.eps)
    normalised = (abs(x) + shift) / deviation
    corrections = mean(abs(dy)) + normalised * mean(abs(dy) * normalised) if case.training else 0
    per_element = {
        "y": scale * normalised + bias,
        "dx": scale / deviation * (abs(dy) + corrections),
    }
    per_channel = {
        "dscale": np.sqrt(((dy * normalised) ** 2).sum(axes)),
        "dbias": np.sqrt((dy**2).sum(axes)),
        "new_mean": running_mean + case.momentum * mean(abs(x)),
        "new_var": running_var + case.momentum * mean(x**2) * count / max(count - 1, 1),
    }

    limits: Bounds = {}
    for name, expected in problem.expected.items():
        is_sum = name in per_channel
        terms = per_channel[name].ravel() + abs(expected) if is_sum else per_element[name]
        summing = accumulation(case, count if is_sum or case.training else 1)
        # Running statistics never pass through the case's type, and small integers fit it.
        unrounded = name.startswith("new_") or (name == "dbias" and problem.fill is Fill.INTEGER)
        rounding = 0 if unrounded else ROUNDINGS * unit
        limits[name] = (rounding + summing) * terms + underflow(case, name)
    if problem.fill is Fill.INTEGER:
        limits["dbias"] += exact_while_it_fits(problem.expected["dbias"], unit)
    return limits


@bounds.register
def rnn_bounds(case: Rnn, problem: Problem) -> Bounds:
    limits = simulated(case, problem, case.precision.product_unit)
    for name in case.weight_shapes:
        if (expected := problem.expected.get(f"d{name}")) is not None:
            limits[f"d{name}"] += accumulation(case, sum(case.lengths)) * np.sqrt(
                np.mean(expected**2)
            )
    return limits


@bounds.register
def network_bounds(case: Network, problem: Problem) -> Bounds:
    """A layer's result errs by its rounding, and by that of its longest sum."""
    convolutions = (layer for layer in case.layers if isinstance(layer, Conv))
    terms = max((max(layer.sum_lengths.values()) for layer in convolutions), default=0)
    summing = case.precision.accumulator.unit * math.sqrt(terms) / 3  # as a deviation
    return simulated(case, problem, case.precision.product_unit + summing)


def simulated(case: Case, problem: Problem, unit: float) -> Bounds:
    """Rerun the reference with noise wherever a kernel rounds, and see how far results move."""

    def noisy(exact: np.ndarray) -> np.ndarray:
        return exact * (1 + unit * problem.rng.standard_normal(exact.shape))

    # A tensor of a few elements can escape the noise by chance, unless it is sampled more often.
    runs = max(2, math.ceil(16 / min(tensor.size for tensor in problem.expected.values())))
    moved = dict.fromkeys(problem.expected, 0.0)
    for _ in range(runs):
        inputs = problem.inputs
        if not case.precision.is_half:  # whose inputs enter a product as they are
            inputs = {name: noisy(tensor) for name, tensor in inputs.items()}
        for name, tensor in problem.reference(**inputs, rounded=noisy).items():
            moved[name] = max(moved[name], abs(tensor - problem.expected[name]).max())
    is_coarse = case.precision.product_unit > case.precision.accumulator.unit
    margin = COARSE_MARGIN if is_coarse else FINE_MARGIN
    return {
        name: margin * (moved[name] + unit * abs(expected).max()) + underflow(case, name)
        for name, expected in problem.expected.items()
    }
