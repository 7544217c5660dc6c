"""What a convolution may add to its bound because of the algorithm that computed it.

An allowance needs evidence: the engine's own numerical notes, or how it behaved on integers. Long
filter gradients in a half type are the exception, as some engines split them without a note.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..cases import Conv
from ..cases.fills import Fill, term_limit
from .rounding import Bound, Problem, accumulation

# How much a transform magnifies the rounding of a plain sum.
MAGNIFICATION = {"fft": 1, "winograd": 2**3, "winograd 5x5": 2**12}
# The transforms round by themselves, as a sum of this length does.
TRANSFORM_TERMS = 256
# A filter gradient is split into at most this many parts, of at least this many terms.
SPLIT = 256


@dataclass(frozen=True)
class Algorithm:
    transform: str | None = None
    half_roundings: int = 0  # how often a partial sum may be rounded to a half type

    @property
    def names(self) -> list[str]:
        transform = [self.transform] if self.transform else []
        return transform + ["partial sums in a half type"] * bool(self.half_roundings)


def algorithm_of(
    case: Conv, tensor: str, notes: Collection[str], on_integers: np.ndarray
) -> Algorithm:
    if tensor == "db":
        return Algorithm()

    # However many terms a direct sum loses or doubles, it still turns integers into an integer.
    values = on_integers.astype(np.promote_types(on_integers.dtype, np.float32), copy=False)
    gave_fractions = bool((np.floor(values) < values).any())
    transform = None
    if "FFT" in notes:
        transform = "fft"
    elif "WINOGRAD" in notes or gave_fractions:
        transform = "winograd 5x5" if case.kernel.count(5) > 1 else "winograd"

    terms, half_roundings = case.sum_lengths[tensor], 0
    if case.precision.is_half and "REDUCED_PRECISION_REDUCTION" in notes:
        half_roundings = min(terms, term_limit(case, Fill.REAL))
    elif case.precision.is_half and tensor == "dw":
        half_roundings = min(terms // SPLIT, SPLIT)
    return Algorithm(transform, half_roundings)


def allowance(case: Conv, tensor: str, problem: Problem, algorithm: Algorithm) -> Bound:
    unit = case.precision.storage.unit
    magnitude = abs(problem.expected[tensor])
    extra: Bound = 0.0
    if algorithm.transform:
        # A transform mixes neighbours, so each element errs like the one with the largest terms.
        terms = min(case.sum_lengths[tensor], term_limit(case, problem.fill))
        mixing = (
            accumulation(case, max(terms, TRANSFORM_TERMS)) * MAGNIFICATION[algorithm.transform]
        )
        if problem.fill is Fill.INTEGER:
            extra = mixing * math.sqrt(terms) + unit * magnitude
        else:
            # Where every tap meets padding there are no terms, but the operands are still mixed.
            extra = mixing * (problem.spread[tensor].max() or math.sqrt(terms))
    if algorithm.half_roundings and problem.fill is Fill.REAL:
        walk = 2 * math.sqrt(algorithm.half_roundings)
        extra = extra + walk * unit * (magnitude + problem.spread[tensor])
    return extra
