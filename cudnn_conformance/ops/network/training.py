"""A few steps of gradient descent on made-up classes, with anyone's outputs and gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...cases import Tensors
from ...numerics import Fill, Reference, Trial, generator
from ..op import op_of
from .case import Network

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
            gradients = run(tensors | {"dy": belief - labels})
            rate = case.learning_rate / labels.sum()
            for name in case.weights:
                tensors[name] = tensors[name] - rate * gradients[f"d{name}"].astype(float)
    return np.array(curve)


def training_trials(case: Any, reference: Reference, seed: int) -> tuple[Trial]:
    given = op_of(case).assignment(case, reference, seed)

    def train(rounded: Any = np.asarray, **inputs: np.ndarray) -> Tensors:
        def run(tensors: Tensors) -> Tensors:
            return given.solve(**{name: rounded(t) for name, t in tensors.items()}, rounded=rounded)

        return {"loss": losses(case, run, inputs, seed)}

    return (given.trial(Fill.REAL, given.inputs(Fill.REAL), train),)
