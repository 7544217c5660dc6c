"""Recurrent networks in TensorFlow, by the ops that wrap cuDNN's. They exist on a GPU only."""

from collections.abc import Iterator
from functools import partial

import tensorflow as tf
from tensorflow import Tensor

from ...cases import Tensors
from ...ops.rnn.case import Rnn
from ...ops.rnn.weights import packed, unpacked_gradients
from ..common import Passes, Unsupported, rearranged
from . import runtime
from .programs import Named, run_program

CELLS = {"lstm": "lstm", "gru": "gru", "tanh": "rnn_tanh", "relu": "rnn_relu"}


def run(case: Rnn, inputs: Tensors) -> Passes:
    if case.dtype == "bf16":
        raise Unsupported("TensorFlow casts a bf16 RNN to fp32, so cuDNN never sees bf16")
    if case.dropout:
        raise Unsupported("Keras drops out by itself, and never asks TensorFlow's RNN ops to")
    if case.proj:
        # XLA's ExtractAndCheckRnnForward wants the hidden state as wide as the cell state.
        raise Unsupported("TensorFlow refuses the hidden state of an LSTM with a projection")
    if not runtime.on_gpu():
        raise Unsupported("TensorFlow's cuDNN RNN ops have no CPU kernel")
    # The ops never check the size of the weight buffer, and would read past a short one.
    for name, shape in case.shapes.items():
        if inputs[name].shape != shape:
            raise ValueError(f"{name} has the shape {inputs[name].shape}, not {shape}")
    others = {name: array for name, array in inputs.items() if name not in case.weight_shapes}
    # The ops that would pack the buffer abort: they take each bias to be as large as its matrix.
    passes = run_program(case, rnn_program, others | {"params": packed(case, inputs)})
    return rearranged(passes, partial(with_weight_gradients, case))


def with_weight_gradients(case: Rnn, results: Tensors) -> Tensors:
    buffer = results.pop("dparams", None)
    return results if buffer is None else results | unpacked_gradients(case, buffer)


def rnn_program(
    case: Rnn,
    x: Tensor,
    h0: Tensor,
    params: Tensor,
    dy: Tensor,
    dhn: Tensor,
    c0: Tensor | None = None,
    dcn: Tensor | None = None,
) -> Iterator[Named]:
    has_cell_state = case.mode == "lstm"
    if not has_cell_state:
        c0 = dcn = tf.zeros((), x.dtype)
    shared = {
        "input": x,
        "input_h": h0,
        "input_c": c0,
        "params": params,
        "sequence_lengths": list(case.lengths),
        "time_major": True,  # otherwise the op misreads the states of several sweeps
        "rnn_mode": CELLS[case.mode],
        "input_mode": "linear_input",
        "direction": "bidirectional" if case.bidir else "unidirectional",
    }
    y, hn, cn, reserve_space, host_reserved = tf.raw_ops.CudnnRNNV3(**shared, is_training=True)
    y = with_zero_padding(case, y)
    yield {"y": y, "hn": hn, **({"cn": cn} if has_cell_state else {})}

    dx, dh0, dc0, dparams = tf.raw_ops.CudnnRNNBackpropV3(
        **shared,
        output=y,
        output_h=hn,
        output_c=cn,
        output_backprop=dy,
        output_h_backprop=dhn,
        output_c_backprop=dcn,
        reserve_space=reserve_space,
        host_reserved=host_reserved,
    )
    dx = with_zero_padding(case, dx)
    yield {"dx": dx, "dh0": dh0, **({"dc0": dc0} if has_cell_state else {}), "dparams": dparams}


def with_zero_padding(case: Rnn, sequences: Tensor) -> Tensor:
    """TensorFlow gives cuDNN four bytes of zero to pad with, and in fp64 cuDNN reads eight."""
    if not (case.ragged and case.dtype == "fp64"):
        return sequences
    return tf.where(case.live[..., None], sequences, tf.zeros((), sequences.dtype))
