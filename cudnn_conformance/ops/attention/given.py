"""An attention's bounds on a program's own values, whose rows may be alike and so err alike.

`error_terms` and `given_bound` work on any arrays, with any axes before the last two.
"""

from typing import Any

import numpy as np

from ...cases import Tensors
from ...numerics import Bounds, Problem
from ...numerics.rounding import ROUNDINGS, accumulation
from .case import Attention


def summed(left: Any, right: Any) -> Any:
    """The error of a product: if its terms round independently, and if they all round one way."""
    return ROUNDINGS * (left**2 @ right**2) ** 0.5 + abs(left) @ abs(right)


def unit_of(case: Attention) -> float:
    summing = accumulation(case, max(case.kv, case.q * case.group, case.dv))
    return case.precision.product_unit + summing / ROUNDINGS


def error_terms(case: Attention, top: Any, gain: Any = 1, **terms: Any) -> dict[str, Any]:
    """Of one block of queries, in units. `top` has each row's largest logit."""
    Q, K, V, dY, Y, P, dS = (terms[name] for name in ("Q", "K", "V", "dY", "Y", "P", "dS"))
    scale, storage = case.factor, case.precision.storage
    products = scale * ((Q**2).sum(-1)[..., None] * (K**2).sum(-1).max()) ** 0.5
    of_logits = accumulation(case, case.d) * products / 4 + accumulation(case, 1) * abs(top)
    inexact = 1 + of_logits / unit_of(case)
    floor = (P > 0) * max(storage.smallest / storage.unit, 2**-100)
    weights = (P * gain + floor) * inexact
    y = summed(weights, V)
    # The sum of dY · Y is taken over the rounded Y, and enters every logit of its row.
    row_error = (dY**2 * (Y**2 + (y / ROUNDINGS) ** 2)).sum(-1)[..., None] ** 0.5
    logits = abs(dS) * inexact + floor * max(1, 1 / scale) + 2 * P * row_error
    return {
        "y": y,
        "dq": scale * (summed(logits, K) + ROUNDINGS * row_error * abs(P @ K)),
        "dk": scale * summed(logits.mT, Q),
        "dv": summed(weights.mT, dY),
        "dbias": ROUNDINGS * logits,
    }


def given_bound(case: Attention, expected: Any, terms: Any) -> Any:
    subnormals = case.group * case.precision.storage.smallest
    return unit_of(case) * (ROUNDINGS * abs(expected) + terms) + subnormals


def given_answers_and_bounds(case: Attention, problem: Problem) -> tuple[Tensors, Bounds]:
    totals = {"y" if n == "dy" else f"d{n}": np.zeros(shape) for n, shape in case.shapes.items()}

    def add(own: Any, shared: Any, rows: Any, logits: Any, sees: Any, **terms: Any) -> None:
        top = np.nan_to_num(logits.max(1, keepdims=True, where=sees, initial=-np.inf), neginf=0)
        block = error_terms(case, top, **terms)
        for name in ("y", "dq"):
            totals[name][own][rows] = block[name]
        for name in ("dk", "dv"):
            totals[name][shared] += block[name]
        if case.bias:
            totals["dbias"][own[0] % case.bias[0], own[1] % case.bias[1]][rows] += block["dbias"]

    answers = problem.reference(**problem.inputs, watch=add)
    return answers, {name: given_bound(case, r, totals[name]) for name, r in answers.items()}
