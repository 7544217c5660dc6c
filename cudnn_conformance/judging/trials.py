"""The trials of a case."""

from functools import partial

import numpy as np

from ..cases import Case, Rnn
from ..cases.fills import generator, make_inputs
from ..cases.folding import as_drawn, is_folded
from .allowances import fills_for
from .bounds import bounds
from .folded import folded_trials
from .mirrored import mirrored_trial
from .rounding import Problem, Reference
from .trial import Trial
from .widened import is_widened, narrowed, widened_trial

__all__ = ["Trial", "solved_as", "trials_of"]


def trials_of(case: Case, reference: Reference, seed: int) -> tuple[Trial, ...]:
    if is_folded(case):
        return folded_trials(case, reference, seed)
    if is_widened(case):
        return (widened_trial(case, reference, seed),)
    solve = partial(reference, **case.parameters)
    trials = []
    for fill in fills_for(case):
        inputs = make_inputs(case, fill, seed)
        exact = {name: tensor.astype(np.float64) for name, tensor in inputs.items()}
        problem = Problem(fill, exact, solve, generator(case, "noise", seed))
        trials.append(Trial(inputs, problem, bounds(case, problem)))
    if isinstance(case, Rnn) and case.has_cudnns_weights:
        trials.append(mirrored_trial(case, trials[0]))
    return tuple(trials)


def solved_as(case: Case) -> Case:
    """The case that the reference runs on."""
    return narrowed(case) if is_widened(case) else as_drawn(case)
