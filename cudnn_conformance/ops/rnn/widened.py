"""The trial of a large RNN, whose units each copy one of a small RNN that the reference solves.

Copies feed the next step with the signs +1 or -1, as unrelated units would. What they add up to is
their `net` count times one of them, so gradients follow from the small RNN's by linearity.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...numerics import AnsweredTrial, Assignment, Fill, Problem, Trial, generator
from ...numerics.rounding import underflow
from .case import Rnn

MOST_PRODUCTS = 2**33
LEAST_BATCH = 8  # below it, the reference's time is that of reading the weights at each step
SMALL = {"n": 8, "c": 128, "h": 128, "proj": 64}


class Copies(NamedTuple):
    """For each index along an axis: what it copies, and with which sign. Then each one's sum."""

    original: np.ndarray
    sign: np.ndarray
    net: np.ndarray

    def times(self, blocks: int) -> "Copies":
        """For gates or directions, which lie one after another."""
        starts = len(self.net) * np.arange(blocks)[:, None]
        signs = (np.tile(values, blocks) for values in (self.sign, self.net))
        return Copies((starts + self.original).ravel(), *signs)

    @property
    def unsigned(self) -> "Copies":
        return Copies(self.original, np.ones_like(self.sign), np.ones_like(self.net))


def is_widened(case: Rnn) -> bool:
    products = case.weight_count * case.t * max(case.n, LEAST_BATCH)
    return products > MOST_PRODUCTS and narrowed(case) != case and not case.dropout


def narrowed(case: Rnn) -> Rnn:
    n, c, h, proj = (min(getattr(case, field), most) for field, most in SMALL.items())
    return replace(case, n=case.n if case.ragged else n, c=c, h=h, proj=proj)


def copies(size: int, originals: int, rng: Generator) -> Copies:
    """The net count is about the root of the count, as for random signs."""
    if size == originals:
        return Copies(np.arange(size), np.ones(size, np.int8), np.ones(size))
    turn, original = np.divmod(rng.permutation(size), originals)
    counts = np.bincount(original)
    negative = (counts - np.sqrt(counts)) // 2
    sign = np.where(turn < negative[original], -1, 1).astype(np.int8)
    return Copies(original, sign, counts - 2 * negative)


def axes_of(case: Rnn, rng: Generator) -> dict[str, list[Copies]]:
    """Of every input and result. A weight's columns have the signs, and its gradient's rows."""
    small = narrowed(case)
    n, c, h = (copies(getattr(case, field), getattr(small, field), rng) for field in "nch")
    state = copies(case.proj, small.proj, rng) if case.proj else h
    steps, sweeps = (copies(size, size, rng) for size in (case.t, case.sweeps))
    y, gates = state.times(case.directions), h.times(case.gates)

    activations = {"x": [steps, n, c], "y": [steps, n, y]}
    activations |= {name: [sweeps, n, state] for name in ("h0", "hn")}
    activations |= {name: [sweeps, n, h] for name in ("c0", "cn")}
    axes = {name: [axis.unsigned for axis in own] for name, own in activations.items()}
    axes |= {f"d{name}": own for name, own in activations.items()}
    for name in case.weight_shapes:
        below = c if int(name[5:]) < case.directions else y
        matrices = {"w_ih": [gates, below], "w_hh": [gates, state], "w_hr": [state, h]}
        rows, *columns = matrices.get(name[:4], [gates])
        axes[name] = [rows.unsigned, *columns]
        axes[f"d{name}"] = [rows, *(axis.unsigned for axis in columns)]
    return axes


def net_counts(axes: list[Copies]) -> np.ndarray:
    return np.prod(np.broadcast_arrays(*np.ix_(*(axis.net for axis in axes))), axis=0)


def widened(tensor: np.ndarray, axes: list[Copies]) -> np.ndarray:
    for number, axis in reversed([*enumerate(axes)]):
        if len(axis.original) > len(axis.net):
            either_sign = np.concatenate([tensor, -tensor], number)
            tensor = either_sign.take(axis.original + len(axis.net) * (axis.sign < 0), number)
    return tensor


def widened_trial(given: Assignment) -> Trial:
    case, seed = given.case, given.seed
    small, axes = narrowed(case), axes_of(case, generator(case, "copies", seed))
    inputs, exact = {}, {}
    for name, drawn in replace(given, case=small).inputs(Fill.REAL).items():
        net = net_counts(axes[name])
        each = case.storage(name).rounded(drawn / net) if name in case.weight_shapes else drawn
        inputs[name], exact[name] = widened(each, axes[name]), each * net
    solve = partial(given.reference, **small.parameters)
    problem = Problem(Fill.REAL, exact, solve, generator(case, "noise", seed))

    limits, answers = given.bounds(case, problem), {}
    for name, expected in problem.expected.items():
        net = net_counts(axes[name])
        answers[name] = widened(expected / net, axes[name])
        limits[name] = limits[name] / net.min() + underflow(case, name)
    return AnsweredTrial(inputs, problem, limits, answers)
