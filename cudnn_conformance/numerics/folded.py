"""The trials of a folded case, which the reference solves in its small form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..cases import Tensors, fold_of, is_folded, periodic
from ..cases.sampling import Once, crossings, fold_index
from .assignment import Assignment
from .fills import Fill
from .rounding import Reference
from .trial import Trial


@dataclass(frozen=True)
class DenseTrial(Trial):
    """With dy in every repeat, a sum over all positions is too large to prove anything."""

    needless_passes = ("wgrad",)


@dataclass(frozen=True)
class SparseTrial(Trial):
    """With dy in one repeat alone, a sum over all positions is the small case's, term for term."""

    @property
    def label(self) -> str:
        return f"sparse {self.fill}"


def dense_trial(given: Assignment, fill: Fill, inputs: Tensors, solve: Reference) -> Trial:
    trial = given.trial(fill, inputs, solve, DenseTrial)
    sums = (f"d{name}" for name in given.case.input_shapes if name != "x")
    return replace(trial, bounds=trial.bounds | dict.fromkeys(sums, np.inf))


def sparse_trial(given: Assignment, fill: Fill, inputs: Tensors, solve: Reference) -> Trial:
    axes, sparse = fold_of(given.case).axes["dy"], inputs["dy"].copy()
    places = fold_index(axes, crossings(axes, given.case.storage("dy").itemsize, 1))
    sparse[places] += sparse[places] == 0
    trial = given.trial(fill, inputs | {"dy": sparse.view(Once)}, solve, SparseTrial)
    return replace(trial, bounds=trial.bounds | {"dx": np.inf})


def repeated_trials(given: Assignment, fill: Fill, inputs: Tensors) -> Iterator[Trial]:
    dense = periodic(inputs["dy"], fold_of(given.case).axes["dy"])
    yield dense_trial(given, fill, inputs | {"dy": dense}, given.solve)
    if len(given.case.input_shapes) > 1:  # it has weights
        yield sparse_trial(given, fill, inputs, given.solve)


def plain_or_folded(
    given: Assignment,
    of_a_fill: Callable[[Assignment, Fill, Tensors], Iterator[Trial]] = repeated_trials,
) -> tuple[Trial, ...]:
    """cuDNN is heard during the last, which has every pass."""
    if not is_folded(given.case):
        return given.plain_trials()
    by_fill = []
    for fill in given.fills:
        inputs = given.inputs(fill)
        inputs["x"] = periodic(inputs["x"], fold_of(given.case).axes["x"])
        by_fill.append([*of_a_fill(given, fill, inputs)])
    return (*reversed(by_fill[0]), *chain(*by_fill[1:]))
