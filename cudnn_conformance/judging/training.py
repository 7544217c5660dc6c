"""A few steps of gradient descent on made-up classes, with anyone's outputs and gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..cases import Tensors
from ..cases.fills import Fill, generator, make_inputs
from ..cases.network import Network
from .bounds import bounds
from .rounding import Problem, Reference
from .trial import Trial

STEPS = 5


def losses(
    case: Network, run: Callable[[Tensors], Tensors], inputs: Tensors, seed: int
) -> np.ndarray:
    """The mean cross-entropy before each step, and after the last. The weights stay in float64."""
    tensors = {name: tensor.astype(np.float64) for name, tensor in inputs.items()}
    lots = generator(case, "labels", seed).random(inputs["dy"].shape)
    labels, curve = lots == lots.max(case.class_axis, keepdims=True), []
    for step in range(STEPS + 1):
        with np.errstate(all="ignore"):
            odds = np.exp(run(tensors)["y"].astype(np.float64))
            belief = odds / odds.sum(case.class_axis, keepdims=True)
            curve.append(-(labels * np.log(belief)).sum() / labels.sum())
        if step < STEPS:
            gradients, rate = (
                run(tensors | {"dy": belief - labels}),
                case.learning_rate / labels.sum(),
            )
            tensors |= {
                name: tensors[name] - rate * gradients[f"d{name}"].astype(float)
                for name in case.weights
            }
    return np.array(curve)


def training_trials(case: Any, reference: Reference, seed: int) -> tuple[Trial]:
    solve = partial(reference, **case.parameters)

    def train(rounded: Any = np.asarray, **inputs: np.ndarray) -> Tensors:
        def run(tensors: Tensors) -> Tensors:
            return solve(**{name: rounded(t) for name, t in tensors.items()}, rounded=rounded)

        return {"loss": losses(case, run, inputs, seed)}

    inputs = make_inputs(case, Fill.REAL, seed)
    exact = {name: tensor.astype(np.float64) for name, tensor in inputs.items()}
    problem = Problem(Fill.REAL, exact, train, generator(case, "noise", seed))
    return (Trial(inputs, problem, bounds(case, problem)),)
