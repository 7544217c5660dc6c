"""The terms from which every bound is built."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ..cases import Case, Tensors
from .fills import Fill

Reference = Callable[..., Tensors]
Bound = np.ndarray | float
Bounds = dict[str, Bound]

ROUNDINGS = 4  # of operands and results, in units of the case's type
ACCUMULATION = 8  # of a sum, in units of the accumulator's type and the root of its length


@dataclass(frozen=True)
class Problem:
    """One fill of a case, in float64, with the reference that solves it."""

    fill: Fill
    inputs: Tensors
    reference: Reference  # with the case's parameters bound
    rng: Generator

    @cached_property
    def expected(self) -> Tensors:
        return self.reference(**self.inputs)

    @cached_property
    def spread(self) -> Tensors:
        """For an op that sums products: the root of each element's sum of squared terms."""
        squares = self.reference(**{name: tensor**2 for name, tensor in self.inputs.items()})
        return {name: np.sqrt(tensor) for name, tensor in squares.items()}


def accumulation(case: Case, terms: float) -> float:
    return ACCUMULATION * case.precision.accumulator.unit * math.sqrt(terms)


def underflow(case: Case, tensor: str) -> float:
    return case.storage(tensor).smallest


def exact_while_it_fits(integers: np.ndarray, unit: float) -> Bound:
    fits = abs(integers) < 1 / unit
    return 0.0 if fits.all() else np.where(fits, 0, ROUNDINGS * unit * abs(integers))
