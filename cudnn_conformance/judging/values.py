"""Holding the results of one pass to their bounds, with what their algorithm is allowed."""

from collections.abc import Collection, Iterator

import numpy as np

from ..cases import Case, Conv, Tensors
from ..cases.folding import is_repeated
from .allowances import algorithm_of, allowance
from .compare import Comparison, compare
from .rounding import Bound
from .surveys import compare_survey
from .trials import Trial

Compared = tuple[str, Comparison, list[str]]  # a tensor's name, its errors and its allowances


def comparisons(
    case: Case, trial: Trial, results: Tensors, on_integers: Tensors, notes: Collection[str]
) -> Iterator[Compared]:
    for name, actual in results.items():
        bound, allowances = trial.bounds[name], []
        if isinstance(case, Conv):
            algorithm = algorithm_of(case, name, notes, on_integers[name])
            if allowances := algorithm.names:
                bound = bound + allowance(case, name, trial.problem, algorithm)
        yield name, compared(case, name, actual, trial.expected[name], bound), allowances


def compared(
    case: Case, name: str, actual: np.ndarray, expected: np.ndarray, bound: Bound
) -> Comparison:
    if is_repeated(case, name):
        return compare_survey(case, name, actual, expected, bound)
    return compare(actual, expected, bound, case.storage(name).carrier)
