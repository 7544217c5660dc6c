"""A tensor as cuDNN's log or a framework's error describes it."""

import math
from typing import NamedTuple

Shape = tuple[int, ...]
# Floats with TF32 forbidden, or not known to be allowed, are fp32.
LOGGED_TYPES = {
    "DOUBLE": "fp64",
    "FLOAT": "fp32",
    "HALF": "fp16",
    "BFLOAT16": "bf16",
    "INT8": "int8",
}


class Described(NamedTuple):
    """A tensor, with its channels first. A filter may come without strides."""

    dtype: str  # cuDNN's name, without CUDNN_DATA_
    shape: Shape
    strides: Shape = ()

    @property
    def has_gaps(self) -> bool:
        extents = (n * stride for n, stride in zip(self.shape, self.strides, strict=False) if n > 1)
        return max(extents, default=0) > math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Without gaps or overlaps, in any order of its axes."""
        axes = sorted((step, n) for n, step in zip(self.shape, self.strides, strict=False) if n > 1)
        extents = [1, *(step * n for step, n in axes)]
        return len(self.strides) == len(self.shape) and [step for step, _ in axes] == extents[:-1]


def evident_layout(*tensors: Described) -> str | None:
    """With one channel or one position, a tensor lies the same either way, and the next decides."""
    for _, shape, strides in tensors:
        if len(strides) == len(shape) > 2 and shape[1] > 1 and math.prod(shape[2:]) > 1:
            return "nhwc" if strides[1] == 1 else "nchw"
    return None


def layout_of(*tensors: Described) -> str:
    strided = (tensor for tensor in tensors if len(tensor.strides) == len(tensor.shape) > 2)
    is_last = any(tensor.strides[-1] > 1 for tensor in strided)
    return evident_layout(*tensors) or ("nhwc" if is_last else "nchw")
