"""Trials with NaN and infinities planted in one input, which must reach just their own results."""

from dataclasses import dataclass

import numpy as np

from ..cases import Case
from ..cases.fills import Fill, generator
from ..cases.folding import fold_of, is_folded, periodic
from .rounding import Reference
from .trial import AnsweredTrial, Trial
from .trials import trials_of

PLANTED = (np.nan, np.inf, -np.inf)
# Per op or mode, and planted input: the results for which nothing is promised. A kernel may skip
# padding or multiply by it, and a window with a NaN has no winner.
OPEN: dict[str, dict[str, tuple[str, ...]]] = {
    "conv": {"x": (), "dy": ("dw",)},
    "convtranspose": {"x": ("dw",), "dy": ()},
    "max": {"x": ("dx",)},
    "avg": {"x": (), "dy": ()},
    "avgpad": {"x": (), "dy": ()},
    "train": {"x": ("new_mean", "new_var", "dx", "dscale")},
    "infer": {"x": ("dscale",)},
}


@dataclass(frozen=True)
class PlantedTrial(AnsweredTrial):
    """Its problem is the real fill's, whose bounds hold for all that the planted values miss."""

    planted_in: str

    @property
    def label(self) -> str:
        return f"non-finite {self.planted_in}"


def planted_trials(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    on_integers, *others = trials_of(case, reference, seed)
    real = next(trial for trial in others if trial.fill is Fill.REAL)
    trials = [on_integers]
    for name, unpromised in OPEN[getattr(case, "mode", case.op)].items():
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
        trials.append(
            PlantedTrial(real.inputs | {name: tensor}, real.problem, bounds, answers, name)
        )
    return tuple(trials)
