"""Transposed convolutions in TensorFlow: a convolution's three ops, in other roles."""

from collections.abc import Iterator

from tensorflow import Tensor

from ...cases.base import Tensors
from ...ops.convtranspose.case import ConvTranspose
from ..common import Passes
from .conv import bias_gradient, run_convolution, with_bias
from .conv_ops import ConvOps
from .programs import Named


def run(case: ConvTranspose, inputs: Tensors) -> Passes:
    return run_convolution(case, convtranspose_program, inputs)


def convtranspose_program(
    case: ConvTranspose, x: Tensor, w: Tensor, dy: Tensor, b: Tensor | None = None
) -> Iterator[Named]:
    ops = ConvOps(case)
    yield {"y": with_bias(case, ops.input_gradient(w, x), b)}
    yield {"dx": ops.forward(dy, w)}
    yield {"dw": ops.filter_gradient(dy, w, x), **bias_gradient(case, dy)}
