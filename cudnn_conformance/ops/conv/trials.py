"""The trials of a convolution that has only a forward pass."""

from ...cases import Tensors, fold_of, is_repeated, periodic
from ...numerics import Assignment, Fill, Trial, plain_or_folded


class NegatedTrial(Trial):
    """Every sum has the other sign, so that the relu shows what it hid before."""

    @property
    def label(self) -> str:
        return f"negated {self.fill}"


def conv_trials(given: Assignment) -> tuple[Trial, ...]:
    if given.case.gradient_passes:
        return plain_or_folded(given)
    trials = []
    for fill in given.fills:
        trials.append(given.trial(fill, inputs := repeatable_inputs(given, fill)))
        if given.case.relu and not fill.is_real:
            negated = {name: t if name == "w" else -t for name, t in inputs.items()}
            trials.append(given.trial(fill, negated, kind=NegatedTrial))
    return tuple(trials)


def repeatable_inputs(given: Assignment, fill: Fill) -> Tensors:
    case, inputs = given.case, given.inputs(fill)
    repeated = (name for name in inputs if is_repeated(case, name))
    return inputs | {name: periodic(inputs[name], fold_of(case).axes[name]) for name in repeated}
