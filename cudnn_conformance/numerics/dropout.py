"""What ops with dropout share: a trial that waits for its mask, and the statistics of a mask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha1

import numpy as np

from ..cases import BOOLEAN, FLOAT64, Shape, Tensors
from .rounding import Bounds, Problem
from .trial import AnsweredTrial, Trial

MOST_DROPOUT = 0.9  # past it, fp16 can overflow
OF_DROPOUT = {"keep": BOOLEAN, "dropout_rates": FLOAT64}  # the types of its results
THRESHOLD_STEP = 1 / 256  # kernels compare as little as one random byte with the rate
DEVIATIONS = 10  # neighbouring pairs overlap, so this is about 6 true ones


@dataclass(frozen=True)
class DropoutTrial(Trial):
    """It can be solved only once the backend has sent `keep`, which is what it kept."""

    results: frozenset[str]
    solve: Callable[[Problem], tuple[Tensors, Bounds]]  # one with `keep` among its inputs
    rates: Callable[[np.ndarray], np.ndarray]
    by_mask: dict[bytes, Trial] = field(default_factory=dict)

    @property
    def judged(self) -> set[str]:
        return {*self.results, "keep"}

    def as_run(self, results: Tensors) -> tuple[Trial, Tensors]:
        results = dict(results)
        keep = results.pop("keep")
        found, right, bound = self.rates(keep)
        if (digest := sha1(keep.tobytes()).digest()) not in self.by_mask:
            problem = replace(self.problem, inputs=self.problem.inputs | {"keep": keep})
            answers, bounds = self.solve(problem)
            answers["dropout_rates"], bounds["dropout_rates"] = right, bound
            self.by_mask.clear()
            self.by_mask[digest] = AnsweredTrial(self.inputs, problem, bounds, answers)
        return self.by_mask[digest], results | {"dropout_rates": found}


def rates_of(
    keep: np.ndarray,
    counted: np.ndarray,
    rate: float,
    summed_over: Iterable[Shape],
    lags: Iterable[tuple[int, int]],
) -> np.ndarray:
    """A column for each statistic. The rows are what was found, what is right, and the bound.

    A lag is an axis, and a distance on it at which two draws must be independent.
    """
    counted = np.broadcast_to(counted, keep.shape)
    columns = [least_likely(~keep, counted, rate, over) for over in (None, *summed_over)]
    for axis, lag in lags:
        kept, seen = np.moveaxis(keep, axis, 0), np.moveaxis(counted, axis, 0)
        differ, both = kept[lag:] != kept[:-lag], seen[lag:] & seen[:-lag]
        columns.append(least_likely(differ, both, 2 * rate * (1 - rate), None))
    return np.array(columns).T


def least_likely(
    happened: np.ndarray, counted: np.ndarray, chance: float, over: Shape | None
) -> tuple[float, float, float]:
    """Of the shares along these axes, the one that comes nearest to its bound."""
    count = np.maximum(counted.sum(over), 1).ravel()
    found = (happened & counted).sum(over).ravel() / count
    bound = DEVIATIONS * (np.sqrt(chance * (1 - chance) / count) + 1 / count) + 2 * THRESHOLD_STEP
    worst = np.argmax(abs(found - chance) / bound)
    return found[worst], chance, bound[worst]
