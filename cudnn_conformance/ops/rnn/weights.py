"""cuDNN's weight buffer for an RNN with two biases, for frameworks that take it ready-made.

All matrices come first, sweep by sweep, and then all biases, with no gaps. cuDNN does not promise
this layout, so a GPU test compares it with what cuDNN reports.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...cases import Shape, Tensors
from .case import Rnn


def buffer_shapes(case: Rnn) -> dict[str, Shape]:
    """In the buffer's order. It has room for biases even if the case has none."""
    shapes = replace(case, nobias=False).weight_shapes
    return {name: shapes[name] for kind in "wb" for name in shapes if name.startswith(kind)}


def packed(case: Rnn, weights: Mapping[str, Any], xp: Any = np) -> Any:
    """Absent biases are zeros. `xp` is NumPy, or the like of it that made the weights."""
    absent = xp.zeros(case.gates * case.h, weights["w_ih_0"].dtype)
    return xp.concatenate([weights.get(name, absent).ravel() for name in buffer_shapes(case)])


def unpacked_gradients(case: Rnn, buffer: np.ndarray) -> Tensors:
    shapes = buffer_shapes(case)
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    pieces = dict(zip(shapes, np.split(buffer, ends[:-1]), strict=True))
    return {f"d{name}": pieces[name].reshape(shape) for name, shape in case.weight_shapes.items()}
