"""An attention's bounds, from the terms of its sums. docs/attention.md derives them."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from ...cases import Tensors
from ...numerics import Bounds, Fill, Problem
from ...numerics.rounding import ROUNDINGS, accumulation
from .case import Attention
from .given import given_answers_and_bounds

SHARE_OF_A_KEY = 1 / 4
Place = tuple[int, int]  # a sample and a head


class Spread:
    """Watches the reference, and sums the squared terms of each element."""

    def __init__(self, case: Attention) -> None:
        self.case, storage = case, case.precision.storage
        self.squares = {f"d{n}": np.zeros(shape) for n, shape in case.shapes.items() if n != "mask"}
        self.squares["y"] = self.squares.pop("ddy")
        self.heaviest = np.zeros((case.n, case.heads, case.q, 1))  # of each query's weights
        self.floor = storage.smallest / storage.unit  # below it, a weight has fewer digits
        # The part of a row's error that differs by key: it is rounded in turn, and dY · V errs too.
        unit = case.precision.product_unit
        self.uneven = max(unit, case.precision.accumulator.unit / unit)
        self.largest_logit = 0.0
        self.head: Any = None
        self.shares: Tensors = {}  # of that head, in the gradients of its keys and values

    def __call__(self, own: Place, shared: Place, rows: Array, sees: Array, **terms: Any) -> None:
        Q, K, V, dY, Y, P = (terms[name] for name in ("Q", "K", "V", "dY", "Y", "P"))
        scale, squares, floor = self.case.factor, self.squares, self.floor * sees
        weights = P * terms["gain"]
        self.heaviest[own][rows] = weights.max(1, keepdims=True)
        weights += floor
        weights *= weights
        squares["y"][own][rows] = of_y = weights @ V**2
        squares["dv"][shared] += weights.T @ dY**2

        # The sum of dY · Y is taken over the rounded Y, and enters every logit of its row.
        row_error = np.sqrt(np.vecdot(dY**2, Y**2 + of_y))[:, None]
        dS = abs(terms["dS"])
        dS += floor * max(1, 1 / scale)
        dS += P * (row_error * self.uneven)
        squares["dq"][own][rows] = (scale * (np.sqrt(dS**2 @ K**2) + row_error * abs(P @ K))) ** 2
        dS += P * row_error
        dS *= dS
        squares["dk"][shared] += scale**2 * (dS.T @ Q**2)
        if self.case.bias:
            samples, heads = self.case.bias
            squares["dbias"][own[0] % samples, own[1] % heads][rows] += dS

        self.largest_logit = max(self.largest_logit, terms["logits"].max(), -terms["logits"].min())
        if self.case.group > 1:
            self.end_head(unless=(own, shared))
            for name, share in (("dk", terms["dK"]), ("dv", terms["dV"])):
                self.shares[name] = self.shares.get(name, 0) + share

    def end_head(self, unless: Any = None) -> None:
        """Each head of a group has its share rounded, before the shares are summed."""
        if self.head != unless:
            for name, share in self.shares.items():
                self.squares[name][self.head[1]] += share**2
            self.head, self.shares = unless, {}


def answers_and_bounds(case: Attention, problem: Problem) -> tuple[Tensors, Bounds]:
    solve = given_answers_and_bounds if problem.fill is Fill.GIVEN else on_drawn_values
    answers, bounds = solve(case, problem)
    if not case.dropout:
        answers["y_infer"], bounds["y_infer"] = answers["y"], bounds["y"]
    return answers, bounds


def on_drawn_values(case: Attention, problem: Problem) -> tuple[Tensors, Bounds]:
    spread = Spread(case)
    solved = problem.inputs["dy"].any(-1) if case.is_sampled else None
    answers = problem.reference(**problem.inputs, solved=solved, watch=spread)
    spread.end_head()
    storage, held_as = case.precision.storage, case.precision.accumulator.carrier
    unit = ROUNDINGS * case.precision.product_unit
    unit += accumulation(case, max(case.kv, case.q * case.group, case.dv))
    unit += accumulation(case, case.d) * spread.largest_logit / 4
    bounds: dict[str, Any] = {}
    for name, answer in answers.items():
        bound = np.sqrt(spread.squares.pop(name))
        bound *= unit
        if name == "y" and problem.fill is Fill.LEVEL:
            # All weights of a row round alike, so their errors cancel where their values do.
            np.minimum(bound, SHARE_OF_A_KEY * spread.heaviest, out=bound)
        roundings = 1 + case.group if name in ("dk", "dv") else 2  # by half a subnormal at most
        bound += unit * abs(answer) + roundings / 2 * storage.smallest
        answers[name], bounds[name] = answer.astype(held_as), bound.astype(held_as)
    if solved is not None:
        # Any mean of values lies among them.
        bounds["y"][~solved] = (1 + unit) * abs(problem.inputs["v"]).max() / (1 - case.dropout)
    return answers, bounds
