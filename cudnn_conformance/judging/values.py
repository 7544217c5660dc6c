"""Holding the results of one pass to their bounds, with what their algorithm is allowed."""

from collections.abc import Collection, Iterator

from ..cases import Case, Conv, Tensors
from .allowances import algorithm_of, allowance
from .compare import Comparison, compare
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
        carrier = case.storage(name).carrier
        yield name, compare(actual, trial.expected[name], bound, carrier), allowances
