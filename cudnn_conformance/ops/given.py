"""Judging a case on a program's own values."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..cases import Case, Tensors
from ..numerics import Bounds, Fill, Reference, Trial
from ..numerics.rounding import underflow
from .op import op_of

# A partial sum or an intermediate value can be this much larger than any result.
HEADROOM = 16
FLUSHED = 2**-100  # kernels may take fp32's subnormals for zero
OF_AN_EQUAL = 2**10
MOST_PRODUCTS = 2**36  # about a minute of the reference


def overflows_at(case: Case, name: str) -> float:
    """From this size on, a result may honestly be infinite or NaN."""
    return float(np.finfo(case.storage(name).carrier).max) / HEADROOM


def completed(case: Case, name: str, bound: Any) -> Any:
    """With underflow, and with the reference's own error where it is no finer than the case."""
    return bound * (OF_AN_EQUAL if case.dtype == "fp64" else 1) + max(
        underflow(case, name), FLUSHED
    )


def solved_on(case: Case, reference: Reference, values: Tensors) -> Trial:
    op = op_of(case)
    given = replace(op.assignment(case, reference, 0), fills=(Fill.GIVEN,), values=values)
    with np.errstate(all="ignore"):
        (trial,) = op.trials(given)
    bounds = {name: completed(case, name, own) for name, own in trial.bounds.items()}
    return replace(trial, bounds=bounds)


def given_trial(case: Case, reference: Reference, values: Tensors) -> Trial:
    """Nothing is promised of an element that may overflow."""
    trial, bounds = solved_on(case, reference, values), Bounds()
    for name, bound in trial.bounds.items():
        size = abs(trial.expected[name])
        bounds[name] = np.where((size >= overflows_at(case, name)) & (size < np.inf), np.inf, bound)
    return replace(trial, bounds=bounds)
