"""A network, composed of the other references. The weight `w` of its second layer is `w.2`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .bnorm import bnorm
from .conv import conv
from .pool import pool
from .rnn import Tensors, rnn
from .rnn_cells import Rounding

# A layer's op, what that takes besides tensors, and the shapes of its upstream gradients.
Layer = tuple[str, dict[str, Any], dict[str, Sequence[int]]]


def tanh(x: np.ndarray, dy: np.ndarray) -> Tensors:
    return {"y": np.tanh(x), "dx": dy / np.cosh(x) ** 2}


OPS: dict[str, Callable[..., Tensors]] = {op.__name__: op for op in (conv, pool, bnorm, rnn, tanh)}


def network(
    x: np.ndarray,
    dy: np.ndarray,
    *,
    layers: Sequence[Layer],
    rounded: Rounding = lambda exact: exact,
    **weights: np.ndarray,
) -> Tensors:
    def solve(number: int, **given: np.ndarray) -> Tensors:
        op, parameters, upstream = layers[number - 1]
        own = {name.split(".")[0]: w for name, w in weights.items() if name.endswith(f".{number}")}
        zeros = {name: np.zeros(shape) for name, shape in upstream.items()}
        within = {"rounded": rounded} if op == "rnn" else {}
        return OPS[op](**own | zeros | given, **parameters, **within)

    numbers, xs = range(1, len(layers) + 1), [x]
    for number in numbers:
        xs.append(rounded(solve(number, x=xs[-1])["y"]))

    results = {"y": xs.pop()}
    for number in reversed(numbers):
        solved = solve(number, x=xs.pop(), dy=dy)
        dy = rounded(solved.pop("dx"))
        results |= {f"{name}.{number}": rounded(g) for name, g in solved.items() if name[0] == "d"}
    return results | {"dx": dy}
