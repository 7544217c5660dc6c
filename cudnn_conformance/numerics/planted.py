"""Trials with NaN and infinities planted in one input, which must reach just their own results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..cases import Case, fold_of, is_folded, periodic
from .fills import Fill, generator
from .trial import AnsweredTrial, Trial

PLANTED = (np.nan, np.inf, -np.inf)


@dataclass(frozen=True)
class PlantedTrial(AnsweredTrial):
    """Its problem is the real fill's, whose bounds hold for all that the planted values miss."""

    planted_in: str

    @property
    def label(self) -> str:
        return f"non-finite {self.planted_in}"


def with_planted_values(
    case: Case, usual: Sequence[Trial], seed: int, unpromised_by_input: Mapping[str, Sequence[str]]
) -> tuple[Trial, ...]:
    on_integers, *others = usual
    real = next(trial for trial in others if trial.fill is Fill.REAL)
    trials = [on_integers]
    for name, unpromised in unpromised_by_input.items():
        tensor = real.inputs[name].copy()
        elements = np.arange(tensor.size).reshape(tensor.shape)
        if is_folded(case):
            elements = periodic(elements, fold_of(case).axes[name])
        places = generator(case, f"planted {name}", seed).integers(tensor.size, size=len(PLANTED))
        for place, value in zip(places, PLANTED, strict=True):
            tensor[elements == elements.flat[place]] = value
        with np.errstate(invalid="ignore"):
            exact = real.problem.inputs | {name: tensor.astype(np.float64)}
            answers = real.problem.reference(**exact)
        bounds = real.bounds | dict.fromkeys(unpromised, np.inf)
        inputs = real.inputs | {name: tensor}
        trials.append(PlantedTrial(inputs, real.problem, bounds, answers, name))
    return tuple(trials)
