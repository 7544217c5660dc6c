"""An RNN's second trial: the first with its units in reverse order, which needs no reference.

On the same inputs again, a warm call that kept old weights or an old result would look right.
"""

from dataclasses import dataclass

import numpy as np

from ...cases import Tensors
from ...numerics import AnsweredTrial, Trial
from .case import Rnn


@dataclass(frozen=True)
class MirroredTrial(AnsweredTrial):
    label = "mirrored"


def mirrored_trial(case: Rnn, trial: Trial) -> Trial:
    inputs, answers = mirrored(case, trial.inputs), mirrored(case, trial.expected)
    return MirroredTrial(inputs, trial.problem, trial.bounds, answers)


def mirrored(case: Rnn, tensors: Tensors) -> Tensors:
    """Gates and directions keep their places: each is reversed within itself."""
    flipped = {}
    for name, tensor in tensors.items():
        for axis, units in enumerate(units_along(case, name.removeprefix("d"))):
            order = np.arange(tensor.shape[axis]).reshape(-1, units)[:, ::-1]
            tensor = tensor.take(order.ravel(), axis)
        flipped[name] = tensor
    return flipped


def units_along(case: Rnn, name: str) -> tuple[int, ...]:
    """How many units lie side by side on each axis of a tensor."""
    if name not in case.weight_shapes:
        return (1, 1, {"x": case.c, "c0": case.h, "cn": case.h}.get(name, case.state_size))
    below = case.c if int(name[5:]) < case.directions else case.state_size
    matrices = {
        "w_ih": (case.h, below),
        "w_hh": (case.h, case.state_size),
        "w_hr": (case.state_size, case.h),
    }
    return matrices.get(name[:4], (case.h,))
