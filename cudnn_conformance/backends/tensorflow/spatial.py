"""Fitting a spatial case to TensorFlow's ops: their ranks, layouts and kinds of padding."""

from functools import partial

import numpy as np
import tensorflow as tf

from ...cases import Padding, SpatialCase, Tensors, is_repeated
from ..common import Passes
from ..layouts import at_least_2d, from_layout, in_layout, to_layout
from .huge import grown, survey
from .programs import Program, on_host, run_program

FILTERS = ("w", "dw")


def run_spatial(
    case: SpatialCase, program: Program, inputs: Tensors, needs_xla_on_cpu: bool = False
) -> Passes:
    """`program` gets a case of rank 2 or 3, and tensors with their axes in TensorFlow's order."""
    arranged = {name: arrange(case, name, array) for name, array in inputs.items()}
    fetch = partial(restore, case)
    return run_program(at_least_2d(case), program, arranged, needs_xla_on_cpu, fetch)


def arrange(case: SpatialCase, name: str, array: np.ndarray) -> np.ndarray:
    if is_repeated(case, name):
        return grown(case, name, array)
    if array.ndim == 3:
        array = array[:, :, None]
    if name in FILTERS:
        return np.ascontiguousarray(np.moveaxis(array, (0, 1), (-1, -2)))
    return to_layout(array, case.channels_last)


def restore(case: SpatialCase, name: str, tensor: tf.Tensor) -> np.ndarray:
    if is_repeated(case, name):
        return survey(case, name, tensor)
    array = on_host(case, name, tensor)
    if name in FILTERS:
        array = np.moveaxis(array, (-1, -2), (0, 1))
    else:
        array = from_layout(array, case.channels_last)
    return array[:, :, 0] if case.rank == 1 and array.ndim > 1 else array


def data_format(case: SpatialCase) -> str:
    space = "DHW"[-case.rank :]
    return f"N{space}C" if case.channels_last else f"NC{space}"


def padded(case: SpatialCase, x: tf.Tensor, pad: Padding, value: float = 0) -> tf.Tensor:
    """Negative padding crops."""
    sides = np.array(in_layout(case, (0, 0), (0, 0), pad))
    added, removed = np.maximum(sides, 0), np.maximum(-sides, 0)
    if added.any():
        x = tf.pad(x, added.tolist(), constant_values=value)
    if removed.any():
        x = tf.slice(x, removed[:, 0].tolist(), (np.array(x.shape) - removed.sum(1)).tolist())
    return x


def cropped(case: SpatialCase, x: tf.Tensor, pad: Padding) -> tf.Tensor:
    return padded(case, x, tuple((-before, -after) for before, after in pad))
