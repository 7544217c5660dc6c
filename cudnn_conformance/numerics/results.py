"""Holding the results of one pass to their bounds, with what their algorithm is allowed."""

from collections.abc import Callable, Iterator

import numpy as np

from ..cases import Case, Tensors
from ..cases.folding import is_repeated
from .compare import Comparison, compare
from .rounding import Bound, Bounds, Problem
from .surveys import compare_survey
from .trial import Trial

Compared = tuple[str, Comparison, list[str]]  # a tensor's name, its errors and its allowances
# What the engine that computed a tensor may add to its bound, each by its name in records.
Allowance = Callable[[str, Problem], Bounds]


def nothing_more(tensor: str, problem: Problem) -> Bounds:
    return {}


def comparisons(
    case: Case, trial: Trial, results: Tensors, allowance: Allowance
) -> Iterator[Compared]:
    for name, actual in results.items():
        extra = allowance(name, trial.problem)
        bound = sum(extra.values(), trial.bounds[name])
        yield name, compared(case, name, actual, trial.expected[name], bound), [*extra]


def compared(
    case: Case, name: str, actual: np.ndarray, expected: np.ndarray, bound: Bound
) -> Comparison:
    if is_repeated(case, name):
        return compare_survey(case, name, actual, expected, bound)
    return compare(actual, expected, bound, case.storage(name).carrier)
