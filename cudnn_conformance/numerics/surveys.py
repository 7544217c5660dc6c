"""Judging a huge result by its survey: every element lies between two that came back."""

import math

import numpy as np

from ..cases import Case, fold_of
from ..cases.sampling import fold_index, sampled, shape_of, strides_of, unpacked
from .compare import Comparison, difference, errors_of, flaws_in, of_wrong_form, shares_of_bound
from .rounding import Bound


def compare_survey(
    case: Case, name: str, actual: np.ndarray, expected: np.ndarray, bound: Bound
) -> Comparison:
    if np.all(bound == np.inf):
        return Comparison(0.0)
    storage, axes = case.storage(name), fold_of(case).axes[name]
    if actual.dtype != storage.carrier:
        return of_wrong_form(f"has the type {actual.dtype}, not {storage.carrier}")
    lowest, highest, samples = unpacked(actual, axes)
    bound = np.broadcast_to(bound, expected.shape)
    low, high = (shares_of_bound(end, expected, bound) for end in (lowest, highest))
    shares = np.maximum(low, high)
    index = sampled(axes, storage.itemsize, lowest, highest)
    folded = fold_index(axes, index)
    sample_shares = shares_of_bound(samples, expected[folded], bound[folded])
    if (largest := float(max(shares.max(), sample_shares.max()))) <= 1:
        return Comparison(largest)

    np.maximum.at(shares, folded, sample_shares)
    wrong, errors = shares > 1, np.maximum(*(errors_of(end, expected) for end in (lowest, highest)))
    if (wrong_samples := np.flatnonzero(sample_shares > 1)).size:
        offsets = strides_of(axes, case.channels_last) @ index[:, wrong_samples]
        first = wrong_samples[offsets.argmin()]
        at, value = tuple(row[first] for row in folded), samples[first]
        where = (
            f"the first wrong sample is {index[:, first].tolist()}, at element {offsets.min():,} "
            f"of {math.prod(shape_of(axes)):,} in memory"
        )
    else:
        at = np.unravel_index(shares.argmax(), shares.shape)
        value = (lowest if low[at] > high[at] else highest)[at]
        place = [int(axis.unfold(i, repeat=0)) for axis, i in zip(axes, at, strict=True)]
        where = f"the worst is {place} or a repeat of it"
    return Comparison(
        largest,
        f"has wrong repeats of {np.count_nonzero(wrong):,} of {wrong.size:,} distinct elements; "
        f"{where}: {difference(value, expected[at], bound[at], storage.carrier)}",
        flaws_in(shares, errors, np.isfinite(lowest) & np.isfinite(highest)),
    )
