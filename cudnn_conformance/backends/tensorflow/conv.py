"""Convolutions in TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import tensorflow as tf
from tensorflow import Tensor

from ...cases import Tensors
from ...ops.conv.case import Conv
from ..common import CACHED_CASES, Passes, Unsupported
from ..layouts import in_layout
from . import runtime
from .conv_ops import ConvOps
from .indexing import reduced, spared_a_transpose
from .programs import Named, Program
from .spatial import run_spatial


def run_convolution(case: Conv, inputs: Tensors, program: Program) -> Passes:
    if case.rank == 3 and case.channels_last and ConvOps(case).is_matrix_product:
        # Channels last, TensorFlow would call cuBLAS. In 2-D, explicit padding prevents that.
        case = replace(case, layout="nchw")
    if case.dtype in ("fp32", "fp64"):
        case = spared_a_transpose(case)
    is_plain = case.channels_last and case.groups == 1 and set(case.dilation) == {1}
    return run_spatial(case, program, inputs, needs_xla_on_cpu=not is_plain)


def conv_program(
    case: Conv, x: Tensor, w: Tensor, dy: Tensor, b: Tensor | None = None
) -> Iterator[Named]:
    ops = ConvOps(case)
    yield {"y": with_bias(case, ops.forward(x, w), b)}
    yield {"dx": ops.input_gradient(w, dy)}
    yield {"dw": ops.filter_gradient(x, w, dy), **bias_gradient(case, dy)}


def fused_program(case: Conv, **tensors: Tensor) -> Iterator[Named]:
    yield {"y": (by_xla(case) if runtime.on_gpu() else partial(fused, case))(**tensors)}


@lru_cache(maxsize=CACHED_CASES)
def by_xla(case: Conv) -> Callable[..., Tensor]:
    """Eager ops are never fused. A compiled Keras model's are, by XLA."""
    return tf.function(partial(fused, case), jit_compile=True, autograph=False)


def fused(
    case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None, z: Tensor | None = None
) -> Tensor:
    y = with_bias(case, ConvOps(case).forward(x, w), b)
    y = y if z is None else y + z
    return tf.nn.relu(y) if case.relu else y


def with_bias(case: Conv, y: Tensor, b: Tensor | None) -> Tensor:
    return y if b is None else y + tf.reshape(b, in_layout(case, 1, case.k, (1,) * case.rank))


def bias_gradient(case: Conv, dy: Tensor) -> Named:
    """Summed in the accumulator's type; TensorFlow's own op would sum in a half type."""
    if not case.bias:
        return {}
    is_summed = in_layout(case, True, False, (True,) * case.rank)
    axes = [axis for axis, summed in enumerate(is_summed) if summed]

    def wide_sum(part: Tensor, axes: Sequence[int]) -> Tensor:
        return tf.reduce_sum(tf.cast(part, case.precision.accumulator.name), axes)

    return {"db": reduced(wide_sum, tf.add, dy, axes)}


def run(case: Conv, inputs: Tensors) -> Passes:
    if case.is_integer:
        raise Unsupported("TensorFlow's convolution ops take no int8")
    return run_convolution(case, inputs, fused_program if case.is_fused else conv_program)
