"""Holding the results of one pass to their bounds, with what their algorithm is allowed."""

from collections.abc import Iterator

import numpy as np

from ..cases import Case, Conv, Tensors
from ..cases.folding import is_repeated
from .algorithms import Algorithm
from .allowances import allowances
from .compare import Comparison, compare
from .rounding import Bound
from .surveys import compare_survey
from .trials import Trial

Compared = tuple[str, Comparison, list[str]]  # a tensor's name, its errors and its allowances


def comparisons(
    case: Case, trial: Trial, results: Tensors, algorithm: Algorithm
) -> Iterator[Compared]:
    for name, actual in results.items():
        extra = allowances(case, name, trial.problem, algorithm) if isinstance(case, Conv) else {}
        bound = sum(extra.values(), trial.bounds[name])
        yield name, compared(case, name, actual, trial.expected[name], bound), [*extra]


def compared(
    case: Case, name: str, actual: np.ndarray, expected: np.ndarray, bound: Bound
) -> Comparison:
    if is_repeated(case, name):
        return compare_survey(case, name, actual, expected, bound)
    return compare(actual, expected, bound, case.storage(name).carrier)
