"""What a convolution may add to its bound because of the algorithm that computed it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...cases import as_drawn
from ...libcudnn import Call
from ...numerics import Allowance, Bound, Bounds, Fill, Problem
from ...numerics.fills import term_limit
from ...numerics.results import nothing_more
from ...numerics.rounding import ROUNDINGS, accumulation
from .algorithms import UNHEARD, Algorithm, algorithm_of
from .case import Conv

# How much a transform magnifies the rounding of a plain sum.
MAGNIFICATION = {"fft": 1, "winograd": 2**3, "winograd 5x5": 2**12}
# The transforms round by themselves, as a sum of this length does.
TRANSFORM_TERMS = 256
# Every case has an integer fill on which no transform may err by more than this share of a term.
SHARE_OF_A_TERM = 1 / 4
HALF_SUMS = "partial sums in a half type"


def conv_fills(case: Conv) -> tuple[Fill, ...]:
    """With a thin one, where a transform's allowance could hide a term of the integer fill."""
    widest = transform_of(case, "winograd")
    products = case.sum_lengths.keys() - {"db"}
    if max(on_integers(case, tensor, widest) for tensor in products) > SHARE_OF_A_TERM:
        return Fill.INTEGER, Fill.THIN, Fill.REAL
    return Fill.INTEGER, Fill.REAL


def conv_allowance(case: Conv, calls: Sequence[Call] | None) -> Allowance:
    if case.is_integer:
        return nothing_more
    return ForAlgorithm(case, UNHEARD if calls is None else algorithm_of(calls))


@dataclass(frozen=True)
class ForAlgorithm:
    case: Conv
    algorithm: Algorithm

    def __call__(self, tensor: str, problem: Problem) -> Bounds:
        case, algorithm, found = self.case, self.algorithm, dict[str, Bound]()
        if tensor != "db" and algorithm.transform:
            transform = transform_of(case, algorithm.transform)
            found[transform] = for_a_transform(case, tensor, problem, transform)
        if tensor != "db" and algorithm.half_roundings and case.precision.is_half:
            found[HALF_SUMS] = for_half_sums(case, tensor, problem, algorithm.half_roundings)
        return found


def transform_of(case: Conv, kind: str) -> str:
    return "winograd 5x5" if kind == "winograd" and case.kernel.count(5) > 1 else kind


def terms_of(case: Conv, tensor: str, fill: Fill) -> int:
    drawn = as_drawn(case)
    assert isinstance(drawn, Conv)
    return min(drawn.sum_lengths[tensor], term_limit(case, fill))


def mixing(case: Conv, terms: int, transform: str) -> float:
    return accumulation(case, max(terms, TRANSFORM_TERMS)) * MAGNIFICATION[transform]


def on_integers(case: Conv, tensor: str, transform: str) -> float:
    terms = terms_of(case, tensor, Fill.INTEGER)
    return mixing(case, terms, transform) * math.sqrt(terms)


def for_a_transform(case: Conv, tensor: str, problem: Problem, transform: str) -> Bound:
    """A transform mixes neighbours, so each element errs like the one with the largest terms."""
    if problem.fill.is_real:
        terms = terms_of(case, tensor, Fill.REAL)
        # A program's neighbours differ so much in size that their own rounding shows too.
        uneven = ROUNDINGS * case.precision.product_unit * (problem.fill is Fill.GIVEN)
        # Where every tap meets padding there are no terms, but the operands are still mixed.
        largest = problem.spread[tensor].max() or math.sqrt(terms)
        return (mixing(case, terms, transform) + uneven) * largest
    if problem.fill is Fill.THIN:
        return SHARE_OF_A_TERM
    error = on_integers(case, tensor, transform)
    # The type holds the right integer, so rounding the result at most doubles its error.
    return error + np.minimum(error, case.precision.storage.unit * abs(problem.expected[tensor]))


def for_half_sums(case: Conv, tensor: str, problem: Problem, roundings: int) -> Bound:
    if not problem.fill.is_real:
        return 0.0
    walk = 2 * math.sqrt(min(roundings, terms_of(case, tensor, Fill.REAL)))
    size = abs(problem.expected[tensor]) + problem.spread[tensor]
    storage = case.precision.storage
    return walk * (storage.unit * size + storage.smallest * (problem.fill is Fill.GIVEN))
