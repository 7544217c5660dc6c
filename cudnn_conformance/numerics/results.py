"""Holding the results of one pass to their bounds, with what their algorithm is allowed."""

from collections.abc import Callable, Iterator

from ..cases import Case, Tensors, is_repeated
from .compare import Comparison, compare
from .rounding import Bounds, Problem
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
    trial, results = trial.as_run(results)
    for name, actual in results.items():
        extra = allowance(name, trial.problem)
        bound = sum(extra.values(), trial.bounds[name])
        expected = trial.expected[name]
        if is_repeated(case, name):
            comparison = compare_survey(case, name, actual, expected, bound)
        else:
            comparison = compare(actual, expected, bound, case.storage(name).carrier)
        yield name, comparison, [*extra]
