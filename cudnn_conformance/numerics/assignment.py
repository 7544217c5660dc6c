"""What the trials of a case are made from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ..cases import Tensors, as_drawn
from .fills import Fill, generator
from .rounding import Bounds, Problem, Reference
from .trial import Trial


@dataclass(frozen=True)
class Assignment:
    """A case and a seed, with its op's reference, fills and bounds."""

    case: Any
    reference: Reference
    seed: int
    fills: tuple[Fill, ...]
    draw: Callable[[Any, Fill, Generator], Tensors]
    bounds: Callable[[Any, Problem], Bounds]
    values: Tensors | None = None  # a program's own, in place of those drawn

    @property
    def solve(self) -> Reference:
        return partial(self.reference, **self.case.parameters)

    def inputs(self, fill: Fill, label: str = "") -> Tensors:
        """With the upstream gradients, channels first, each rounded to its type.

        Each `label` gives other values of the fill.
        """
        rng = generator(self.case, label or fill, self.seed)
        drawn = self.values or self.draw(as_drawn(self.case), fill, rng)
        return {name: self.case.storage(name).rounded(values) for name, values in drawn.items()}

    def trial(
        self, fill: Fill, inputs: Tensors, solve: Reference | None = None, kind: type[Trial] = Trial
    ) -> Trial:
        exact = {name: np.asarray(tensor, np.float64) for name, tensor in inputs.items()}
        noise = generator(self.case, "noise", self.seed)
        problem = Problem(fill, exact, solve or self.solve, noise)
        return kind(inputs, problem, self.bounds(self.case, problem))

    def plain_trials(self) -> tuple[Trial, ...]:
        return tuple(self.trial(fill, self.inputs(fill)) for fill in self.fills)
