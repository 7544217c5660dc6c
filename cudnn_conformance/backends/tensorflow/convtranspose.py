"""Transposed convolutions in TensorFlow: a convolution's three ops, in other roles."""

from collections.abc import Iterator
from functools import partial

from tensorflow import Tensor

from ...ops.convtranspose.case import ConvTranspose
from .conv import bias_gradient, run_convolution, with_bias
from .conv_ops import ConvOps
from .programs import Named


def convtranspose_program(
    case: ConvTranspose, x: Tensor, w: Tensor, dy: Tensor, b: Tensor | None = None
) -> Iterator[Named]:
    ops = ConvOps(case)
    yield {"y": with_bias(case, ops.input_gradient(w, x), b)}
    yield {"dx": ops.forward(dy, w)}
    yield {"dw": ops.filter_gradient(dy, w, x), **bias_gradient(case, dy)}


run = partial(run_convolution, program=convtranspose_program)
