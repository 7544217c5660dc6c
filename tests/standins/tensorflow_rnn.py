"""TensorFlow's cuDNN RNN ops in NumPy, with the faults that their source shows."""

import math

import numpy as np
import tensorflow as tf

from reference.rnn import rnn

CELLS = {"lstm": ("lstm", 4), "gru": ("gru", 3), "rnn_tanh": ("tanh", 1), "rnn_relu": ("relu", 1)}
DIRECTIONS = {"unidirectional": 1, "bidirectional": 2}
# Four bytes of zero, and four of whatever follows them on the stack.
FP64_PADDING = np.array([0, 0xFFFFFFFF], np.uint32).view(np.float64)[0]


def weight_shapes(sweeps, directions, gates, units, input_size):
    """By the reference's names, in the order of the buffer."""
    matrices, biases = {}, {}
    for sweep in range(sweeps):
        width = input_size if sweep < directions else directions * units
        for side, columns in (("ih", width), ("hh", units)):
            matrices[f"w_{side}_{sweep}"] = (gates * units, columns)
            biases[f"b_{side}_{sweep}"] = (gates * units,)
    return matrices | biases


def as_cudnn_pads(sequences, input, sequence_lengths, **_):
    sequences = sequences.copy()
    for number, length in enumerate(sequence_lengths):
        sequences[length:, number] = FP64_PADDING if input.dtype == tf.float64 else 0
    return sequences


def forward(is_training, **arguments):
    assert is_training
    _, results = solve(None, **arguments)
    results["y"] = as_cudnn_pads(results["y"], **arguments)
    dtype = arguments["input"].dtype
    y, hn, cn = (tf.constant(results.get(name, 0.0), dtype) for name in ("y", "hn", "cn"))
    return y, hn, cn, -hn, tf.constant(7, tf.int8)


def backward(output, output_h, output_c, reserve_space, host_reserved, **arguments):
    upstream = [arguments.pop(f"output{part}_backprop") for part in ("", "_h", "_c")]
    y, *others = forward(True, **arguments)
    assert np.array_equal(output, np.nan_to_num(y))  # cuDNN may multiply its padding by zero
    assert all(map(np.array_equal, (output_h, output_c, reserve_space, host_reserved), others))
    names, results = solve(upstream, **arguments)
    dx = as_cudnn_pads(results["dx"], **arguments)
    dparams = np.concatenate([results[f"d{name}"].ravel() for name in names])
    gradients = dx, results["dh0"], results.get("dc0", 0.0), dparams
    return [tf.constant(gradient, output.dtype) for gradient in gradients]


def solve(upstream, input, input_h, input_c, params, sequence_lengths, time_major, **attributes):
    assert time_major
    assert attributes["input_mode"] == "linear_input"
    assert len(sequence_lengths) == input.shape[1]
    assert input.dtype == input_h.dtype == input_c.dtype == params.dtype
    (mode, gates), directions = CELLS[attributes["rnn_mode"]], DIRECTIONS[attributes["direction"]]
    sweeps, _, units = input_h.shape
    shapes = weight_shapes(sweeps, directions, gates, units, input.shape[2])

    no_dy = np.zeros((*input.shape[:2], directions * units))
    dy, dhn, dcn = upstream or (no_dy, input_h * 0, input_c * 0)
    tensors = {"x": input, "h0": input_h, "dy": dy, "dhn": dhn}
    tensors |= {"c0": input_c, "dcn": dcn} if mode == "lstm" else {}
    rest = params.numpy()
    for name, shape in shapes.items():
        piece, rest = np.split(rest, [math.prod(shape)])
        tensors[name] = piece.reshape(shape)
    assert rest.shape == (0,)
    exact = {name: np.asarray(tensor).astype(np.float64) for name, tensor in tensors.items()}
    return list(shapes), rnn(**exact, mode=mode, directions=directions, lengths=sequence_lengths)


RAW_OPS = {"CudnnRNNV3": forward, "CudnnRNNBackpropV3": backward}
