"""Pooling in TensorFlow, which pads only as "SAME" does and never counts padding in an average."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ...cases import Padding, Tensors
from ...ops.pool.case import Pool
from ..common import Passes, Unsupported
from ..layouts import has_padding, in_layout, pads_like_same
from .indexing import overflows, spared_a_transpose
from .programs import Named
from .spatial import cropped, data_format, padded, run_spatial


def run(case: Pool, inputs: Tensors) -> Passes:
    if case.rank == 3 and case.dtype == "fp64":
        raise Unsupported("TensorFlow has no 3-D pooling in fp64")
    # TensorFlow splits the batch for cuDNN, but never a sample.
    if overflows(case.input_shapes["x"][1:], case.upstream_shapes["dy"][1:]):
        raise Unsupported("cuDNN's pooling refuses 2^31 elements, and TensorFlow has no other")
    if case.rank == 3:
        case = spared_a_transpose(case)
    program = max_program if case.mode == "max" else average_program
    return run_spatial(case, program, inputs, needs_xla_on_cpu=not case.channels_last)


def max_program(case: Pool, x: Tensor, dy: Tensor) -> Iterator[Named]:
    forward, backward = ops_of(case, "Max")
    window, copy_pad = share_padding(case)
    x = padded(case, x, copy_pad, -math.inf)
    y = forward(input=x, **window)
    yield {"y": y}
    yield {"dx": cropped(case, backward(orig_input=x, orig_output=y, grad=dy, **window), copy_pad)}


def average_program(case: Pool, x: Tensor, dy: Tensor) -> Iterator[Named]:
    forward, backward = ops_of(case, "Avg")
    window, copy_pad = share_padding(case)
    x = padded(case, x, copy_pad)

    def corrected(tensor: Tensor) -> Tensor:
        counts_too_much = case.mode == "avg" and has_padding(copy_pad)
        return without_padding(case, tensor) if counts_too_much else tensor

    yield {"y": corrected(forward(**{"input" if case.rank == 3 else "value": x}, **window))}
    dx = backward(orig_input_shape=list(x.shape), grad=corrected(dy), **window)
    yield {"dx": cropped(case, dx, copy_pad)}


def ops_of(case: Pool, kind: str) -> tuple[Any, Any]:
    name = f"{kind}Pool3D" if case.rank == 3 else f"{kind}Pool"
    return getattr(tf.raw_ops, name), getattr(tf.raw_ops, f"{name}Grad")


def share_padding(case: Pool) -> tuple[dict[str, Any], Padding]:
    """The ops' attributes, and the padding that is left for a copy."""
    same = case.mode != "avgpad" and pads_like_same(case.size, case.kernel, case.stride, case.pad)
    attributes = {
        "ksize": in_layout(case, 1, 1, case.kernel),
        "strides": in_layout(case, 1, 1, case.stride),
        "padding": "SAME" if same else "VALID",
        "data_format": data_format(case),
    }
    return attributes, ((0, 0),) * case.rank if same else case.pad


def without_padding(case: Pool, averages: Tensor) -> Tensor:
    """Turns averages over whole windows into averages over the part inside the input."""
    inside = []
    axes = zip(case.size, case.kernel, case.stride, case.pad, case.out, strict=True)
    for size, taps, stride, (before, _), out in axes:
        starts = np.arange(out) * stride - before
        inside.append(np.minimum(starts + taps, size) - np.maximum(starts, 0))
    gain = math.prod(case.kernel) / reduce(np.multiply.outer, inside)
    wide = case.precision.accumulator.name
    gain = gain.reshape(in_layout(case, 1, 1, case.out)).astype(wide)
    return tf.cast(tf.cast(averages, wide) * gain, averages.dtype)
