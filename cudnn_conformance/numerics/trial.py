"""A trial: one fill of a case, with the answers it should give."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..cases import Tensors
from .fills import Fill
from .rounding import Bounds, Problem


@dataclass(frozen=True)
class Trial:
    needless_passes: ClassVar[tuple[str, ...]] = ()  # the last of a case, with nothing to judge

    inputs: Tensors  # as the backend gets them
    problem: Problem
    bounds: Bounds

    @property
    def fill(self) -> Fill:
        return self.problem.fill

    @property
    def label(self) -> str:
        return self.problem.fill

    @property
    def expected(self) -> Tensors:
        return self.problem.expected

    def as_run(self, results: Tensors) -> tuple["Trial", Tensors]:
        """The trial and the results to compare, for one whose answers depend on a random draw."""
        return self, results

    @cached_property
    def judged(self) -> set[str]:
        """The results for which something is promised."""
        return {name for name in self.expected if np.any(self.bounds[name] != np.inf)}


@dataclass(frozen=True)
class AnsweredTrial(Trial):
    """Its inputs are not its problem's, so it brings its own answers."""

    answers: Tensors

    @property
    def expected(self) -> Tensors:
        return self.answers
