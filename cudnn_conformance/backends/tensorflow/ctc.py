"""The CTC loss in TensorFlow."""

from collections.abc import Iterator

import tensorflow as tf
from tensorflow import Tensor

from ...cases import Tensors
from ...ops.ctc.case import Ctc
from ..common import Passes, Unsupported
from .programs import Named, run_program


def run(case: Ctc, inputs: Tensors) -> Passes:
    if case.zeroinf or case.too_short:
        raise Unsupported("TensorFlow's CTC loss is not for labels that no path spells")
    if case.empty:
        raise Unsupported("TensorFlow's CTC loss wants a label in each sample")
    return run_program(case, ctc_program, inputs)


def ctc_program(case: Ctc, x: Tensor, dy: Tensor) -> Iterator[Named]:
    """Only sparse labels reach cuDNN."""
    labels = tf.ragged.constant(case.targets, tf.int32).to_sparse()
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.ctc_loss(labels, x, None, [*case.lengths], blank_index=0)
    yield {"y": y}
    yield {"dx": tape.gradient(y, x, dy)}
