"""Huge tensors in TensorFlow, which stay on the device from their fill to their survey."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from ...cases import SpatialCase
from ..huge import Arrays
from ..layouts import to_layout
from . import runtime
from .indexing import reduced
from .programs import on_host

ARRAYS = Arrays(
    SimpleNamespace(
        reshape=tf.reshape,
        concatenate=tf.concat,
        broadcast_to=tf.broadcast_to,
        zeros_like=tf.zeros_like,
        amin=lambda tensor, axis: reduced(tf.reduce_min, tf.minimum, tensor, [axis]),
        amax=lambda tensor, axis: reduced(tf.reduce_max, tf.maximum, tensor, [axis]),
    ),
    scatter=lambda zeros, at, values: tf.tensor_scatter_nd_add(zeros, at[:, None], values),
    gather=tf.gather,
)


def grown(case: SpatialCase, name: str, array: np.ndarray) -> tf.Tensor:
    held_as = case.storage(name) if runtime.on_gpu() else case.precision.accumulator
    small = tf.constant(to_layout(array, case.channels_last).astype(held_as.name))
    whole = ARRAYS.grown(case, name, array, small)
    return tf.expand_dims(whole, unit_axis(case)) if case.rank == 1 else whole


def survey(case: SpatialCase, name: str, tensor: tf.Tensor) -> np.ndarray:
    whole = tf.squeeze(tensor, unit_axis(case)) if case.rank == 1 else tensor
    return ARRAYS.survey(case, name, whole, partial(on_host, case, name))


def unit_axis(case: SpatialCase) -> int:
    return 1 if case.channels_last else 2
