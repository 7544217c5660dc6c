"""What the ops share in drawing their inputs. docs/judging.md says why each fill is as it is."""

import zlib
from enum import StrEnum

import numpy as np
from numpy.random import Generator

from ..cases import Case, Shape

# In longer real-valued sums, the allowance for rounding would grow until it hid TF32.
MAX_REAL_TERMS = 4096
# How many standard deviations of an integer sum must still be exact in the case's type.
INTEGER_HEADROOM = 6
# In a sum of so many, even Winograd's largest tile errs by far less than one of them.
THIN_TERMS = 8


class Fill(StrEnum):
    INTEGER = "integer"
    THIN = "thin"  # integers, of which nearly all are zero
    REAL = "real"
    # Of the logits of a softmax: all the same, or real ones that are all far up or far down.
    LEVEL = "level"
    HIGH = "high"
    LOW = "low"
    # Of logits that should spell some labels: ones that favour those, or that rule one of them out.
    ALIGNED = "aligned"
    BLOCKED = "blocked"
    GIVEN = "given"  # a program's own values, which are not drawn

    @property
    def is_real(self) -> bool:
        return self in (Fill.REAL, Fill.GIVEN)


def integers_and_reals(case: Case) -> tuple[Fill, ...]:
    return Fill.INTEGER, Fill.REAL


def reals_alone(case: Case) -> tuple[Fill, ...]:
    return (Fill.REAL,)


def generator(case: Case, purpose: str, seed: int) -> Generator:
    """The same numbers whatever else runs, and in whichever order."""
    return np.random.default_rng([seed, zlib.crc32(f"{case.id} {purpose}".encode())])


def term_limit(case: Case, fill: Fill) -> int:
    """How many nonzero terms a sum may have."""
    if fill is Fill.REAL:
        return MAX_REAL_TERMS
    if fill is Fill.THIN:
        return THIN_TERMS
    return int((INTEGER_HEADROOM * case.precision.product_unit) ** -2)


def signs(shape: Shape, rng: Generator) -> np.ndarray:
    return rng.integers(2, size=shape, dtype=np.int8) * 2.0 - 1


def values(shape: Shape, fill: Fill, rng: Generator) -> np.ndarray:
    return rng.standard_normal(shape) if fill is Fill.REAL else signs(shape, rng)


def thin(tensor: np.ndarray, density: float, rng: Generator, ends: Shape) -> None:
    """Zero elements at random, but spare the corners, `ends` deep, where kernels lose terms."""
    if density < 1:
        kept = rng.random(tensor.shape, dtype=np.float32) < density
        indices = (np.arange(size) for size in tensor.shape)
        corners = (i[(i < end) | (i >= len(i) - end)] for i, end in zip(indices, ends, strict=True))
        kept[np.ix_(*corners)] = True
        tensor[~kept] = 0
