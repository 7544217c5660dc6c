"""Keeping huge tensors from TensorFlow's GPU kernels that count elements in 32 bits.

Those are its reductions, and the transposes and the padding inside the ops that call cuDNN. Their
overflow would be taken for cuDNN's fault.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tensorflow import Tensor

from ...cases import Shape, SpatialCase
from ..layouts import Spatial

MOST_ELEMENTS = 2**31 - 1


def overflows(*shapes: Shape) -> bool:
    return max(map(math.prod, shapes)) > MOST_ELEMENTS


def has_overflowing_tensor(case: SpatialCase) -> bool:
    return overflows(case.input_shapes["x"], case.output_shape)


def spared_a_transpose(case: Spatial) -> Spatial:
    """For a case that TensorFlow would turn channels first itself, so cuDNN gets the same."""
    return replace(case, layout="nchw") if has_overflowing_tensor(case) else case


def reduced(
    reduce: Callable[[Tensor, Sequence[int]], Tensor],
    combine: Callable[[Tensor, Tensor], Tensor],
    tensor: Tensor,
    axes: Sequence[int],
) -> Tensor:
    """Half by half, if the whole is too large."""
    longest = max(axes, key=lambda axis: tensor.shape[axis])
    middle = tensor.shape[longest] // 2
    if not (middle and overflows(tensor.shape)):
        return reduce(tensor, axes)
    before = (slice(None),) * longest
    halves = (tensor[(*before, half)] for half in (slice(middle), slice(middle, None)))
    return combine(*(reduced(reduce, combine, half, axes) for half in halves))
