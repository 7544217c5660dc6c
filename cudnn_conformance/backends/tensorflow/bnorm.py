"""Batch norm in TensorFlow, by the fused op: Keras computes it element by element."""

from collections.abc import Iterator
from dataclasses import replace

import tensorflow as tf
from tensorflow import Tensor

from ...cases import Tensors
from ...ops.bnorm.case import BNorm
from ..common import Passes, Unsupported
from .indexing import has_overflowing_tensor
from .programs import Named
from .runtime import nondeterminism_allowed
from .spatial import data_format, run_spatial


def run(case: BNorm, inputs: Tensors) -> Passes:
    if case.dtype == "fp64":
        raise Unsupported("TensorFlow has no fused batch norm in fp64")
    if has_overflowing_tensor(case):
        raise Unsupported("cuDNN's batch norm refuses 2^31 elements, and TensorFlow has no other")
    return run_spatial(case, bnorm_program, inputs)


def bnorm_program(
    case: BNorm,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    dy: Tensor,
) -> Iterator[Named]:
    y, new_mean, new_var, *saved = tf.raw_ops.FusedBatchNormV3(
        x=x,
        scale=scale,
        offset=bias,
        mean=running_mean,
        variance=running_var,
        epsilon=case.eps,
        exponential_avg_factor=case.momentum,
        data_format=data_format(case),
        is_training=case.training,
    )
    if case.training:
        yield {"y": y, "new_mean": new_mean, "new_var": new_var}
        yield gradients(case, x, scale, dy, saved)
    else:
        yield {"y": y}
        with nondeterminism_allowed():
            results = inference_gradients(case, x, scale, dy, [running_mean, running_var, saved[2]])
        yield results


def inference_gradients(
    case: BNorm, x: Tensor, scale: Tensor, dy: Tensor, saved: list[Tensor]
) -> Named:
    """TensorFlow's own kernel does these, and it takes only channels last."""
    if case.channels_last:
        return gradients(case, x, scale, dy, saved)
    x, dy = (tf.transpose(tensor, [0, *range(2, case.rank + 2), 1]) for tensor in (x, dy))
    results = gradients(replace(case, layout="nhwc"), x, scale, dy, saved)
    dx = tf.transpose(results["dx"], [0, case.rank + 1, *range(1, case.rank + 1)])
    return results | {"dx": dx}


def gradients(case: BNorm, x: Tensor, scale: Tensor, dy: Tensor, saved: list[Tensor]) -> Named:
    dx, dscale, dbias, *_ = tf.raw_ops.FusedBatchNormGradV3(
        y_backprop=dy,
        x=x,
        scale=scale,
        reserve_space_1=saved[0],
        reserve_space_2=saved[1],
        reserve_space_3=saved[2],
        epsilon=case.eps,
        data_format=data_format(case),
        is_training=case.training,
    )
    return {"dx": dx, "dscale": dscale, "dbias": dbias}
