"""Comparing one tensor with what it should be, and saying where it differs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .rounding import Bound
from .verdicts import Kind

PIECE = 2**14  # so many elements stay in the processor's cache from one step to the next

# For each way in which a tensor is wrong: the largest share of the bound, and the largest error.
Flaws = dict[Kind, tuple[float, float]]


@dataclass(frozen=True)
class Comparison:
    share_of_bound: float  # the largest error over its bound; 0 where all is exact
    complaint: str | None = None
    flaws: Flaws = field(default_factory=dict)


def of_wrong_form(complaint: str) -> Comparison:
    return Comparison(np.inf, complaint, {Kind.WRONG_FORM: (np.inf, np.inf)})


def flaws_in(shares: np.ndarray, errors: np.ndarray, is_finite: np.ndarray) -> Flaws:
    places = {
        Kind.NOT_FINITE: (shares > 1) & ~is_finite,
        Kind.WRONG_VALUE: (shares > 1) & is_finite,
    }
    return {
        kind: (float(shares[wrong].max()), float(errors[wrong].max()))
        for kind, wrong in places.items()
        if wrong.any()
    }


def errors_of(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num(abs(actual - expected), nan=np.inf, posinf=np.inf)


def compare(actual: np.ndarray, expected: np.ndarray, bound: Bound, dtype: np.dtype) -> Comparison:
    if actual.shape != expected.shape:
        return of_wrong_form(f"has the shape {actual.shape}, not {expected.shape}")
    if actual.dtype != dtype:
        return of_wrong_form(f"has the type {actual.dtype}, not {dtype}")

    if (largest := largest_plain_share(actual, expected, bound)) <= 1:
        return Comparison(largest)
    share = shares_of_bound(actual, expected, bound)
    if (largest := float(share.max(initial=0))) <= 1:
        return Comparison(largest)

    wrong, error = share > 1, errors_of(actual, expected)
    worst = np.unravel_index(np.where(share == largest, error, 0).argmax(), error.shape)
    not_finite = int(np.count_nonzero(wrong & ~np.isfinite(actual)))
    allowed = np.broadcast_to(bound, wrong.shape)[worst]
    return Comparison(
        largest,
        f"has {np.count_nonzero(wrong):,} of {wrong.size:,} elements wrong"
        + (f" ({not_finite:,} not finite)" if not_finite else "")
        + f", within [{region(wrong)}]; the worst is [{', '.join(map(str, worst))}]: "
        + difference(actual[worst], expected[worst], allowed, dtype),
        flaws_in(share, error, np.isfinite(actual)),
    )


def largest_plain_share(actual: np.ndarray, expected: np.ndarray, bound: Bound) -> float:
    """With no element excused, so it may be NaN. Sweeps of large layers spend much time here."""
    tensors, largest = [actual, expected, bound], 0.0
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.errstate(all="ignore"):
        for own, right, most in np.nditer(tensors, flags, None, ["f8"] * 3, buffersize=PIECE):
            if (error := abs(own - right)).max() != 0:
                np.divide(error, most, out=error, where=error != 0)
                largest = np.maximum(largest, error.max())
    return float(largest)


def shares_of_bound(actual: np.ndarray, expected: np.ndarray, bound: Bound) -> np.ndarray:
    """Each element's error over its bound; never NaN."""
    with np.errstate(all="ignore"):
        error = actual.astype(np.float64, order="C")
        np.abs(np.subtract(error, expected, out=error), out=error)
        if not error.any():
            return error
        if (share := error / bound).max() <= 1:
            return share
        error[is_excused(actual, expected, bound)] = 0
        error = np.nan_to_num(error, nan=np.inf, posinf=np.inf)
        return np.where(error == 0, 0, error / bound)


def is_excused(values: np.ndarray, expected: np.ndarray, bound: Bound) -> np.ndarray:
    """Where planted values make the reference NaN or infinite, or nothing is promised."""
    propagated = ~np.isfinite(expected) & (np.isnan(values) | (values == expected))
    return propagated | np.isinf(bound)


def region(wrong: np.ndarray) -> str:
    """The smallest box around the wrong elements, as a NumPy index."""
    parts = []
    for axis, size in enumerate(wrong.shape):
        hits = np.flatnonzero(np.moveaxis(wrong, axis, 0).reshape(size, -1).any(1))
        first, last = hits[0], hits[-1]
        whole = last - first + 1 == size
        parts.append(":" if whole else str(first) if first == last else f"{first}:{last + 1}")
    return ", ".join(parts)


def difference(actual: float, expected: float, bound: float, dtype: np.dtype) -> str:
    digits = 2 * dtype.itemsize + 1
    return f"got {float(actual):.{digits}g}, expected {expected:.{digits}g} ± {bound:.2g}"
