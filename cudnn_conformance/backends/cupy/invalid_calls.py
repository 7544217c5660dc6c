"""Calls that cuDNN documents as invalid.

None is undefined behaviour: were one accepted, it would touch only memory that it was given.
"""

from dataclasses import replace
from functools import partial

from ...cases import FLOAT32, Shape
from ...libcudnn import constants, graph, heuristics
from ...libcudnn.binding import Descriptor, TensorLayout, ints
from ...numerics import Fill
from ...ops import make_inputs
from ...ops.rnn.case import Rnn
from .buffers import Buffer
from .library import call, cudnn, overwriting
from .memory import Arena
from .rnn import network_for, sequences
from .tensors import Form

RNN = Rnn(mode="tanh", n=2, t=3, c=4, h=4, dtype="fp32")


def layout(*shape: int) -> TensorLayout:
    valid = Form(tuple(max(size, 1) for size in shape), FLOAT32).layout
    return replace(valid, dimensions=shape)


def roomy(*shape: int) -> tuple[Descriptor, Buffer]:
    return layout(*shape).descriptor(cudnn()), Arena().workspace(2**16)


def tensor_of_zero_size() -> None:
    layout(2, 0, 8, 8).descriptor(cudnn())


def tensor_of_negative_size() -> None:
    layout(2, 4, -8, 8).descriptor(cudnn())


def graph_tensor_of_negative_size() -> None:
    graph.tensor_node(cudnn(), layout(2, 4, -8, 8), 1)


def plan(
    x: Shape = (2, 4, 8, 8), w: Shape = (6, 4, 3, 3), y: Shape = (2, 6, 6, 6), stride: int = 1
) -> None:
    """Built, never run."""
    tensors = (layout(*x), layout(*w), layout(*y))
    convolution = graph.Convolution(*tensors, (stride, 1), [(0, 0)] * 2, (1, 1))
    heuristics.first_plan(graph.operation_graph(cudnn(), convolution, "fwd"), "fwd")


# The graph API allows an empty tensor, but not a convolution over one.
conv_with_zero_channels = partial(plan, x=(2, 0, 8, 8))
conv_with_mismatched_channels = partial(plan, w=(6, 3, 3, 3))
conv_with_wrong_output_channels = partial(plan, y=(2, 5, 6, 6))
conv_with_wrong_output_size = partial(plan, y=(2, 6, 7, 6))
conv_with_zero_stride = partial(plan, stride=0)


def pooling(window: int) -> Descriptor:
    descriptor = Descriptor(cudnn(), "Pooling")
    modes = (constants.PoolingMode.MAX, constants.NanPropagation.PROPAGATE_NAN)
    geometry = map(ints, ([window, 2], [0, 0], [2, 2]))
    cudnn().call("cudnnSetPoolingNdDescriptor", descriptor, *modes, 2, *geometry)
    return descriptor


def pool_with_negative_window() -> None:
    pooling(window=-2)


def pool_with_mismatched_channels() -> None:
    one, zero = overwriting(RNN)
    call("cudnnPoolingForward", pooling(2), one, *roomy(2, 4, 8, 8), zero, *roomy(2, 3, 4, 4))


def infer(channels: int = 4, y: Shape = (2, 4, 8, 8), eps: float = 1e-5) -> None:
    scale, values = roomy(1, channels, 1, 1)
    tensors = (*roomy(2, 4, 8, 8), *roomy(*y), scale, *[values] * 4)
    mode = constants.BatchNormMode.SPATIAL
    call("cudnnBatchNormalizationForwardInference", mode, *overwriting(RNN), *tensors, eps)


bnorm_with_mismatched_channels = partial(infer, channels=3)
bnorm_with_wrong_output_size = partial(infer, y=(2, 4, 8, 7))
bnorm_with_negative_epsilon = partial(infer, eps=-1)


def describe_sequences(steps: int, lengths: list[int]) -> None:
    kinds = (constants.DataType.FLOAT, constants.RnnLayout.SEQ_MAJOR_UNPACKED)
    shape = (steps, len(lengths), 4, ints(lengths))
    cudnn().call("cudnnSetRNNDataDescriptor", Descriptor(cudnn(), "RNNData"), *kinds, *shape, None)


rnn_with_zero_sequence_length = partial(describe_sequences, 0, [0, 0])
rnn_with_a_sequence_past_the_longest = partial(describe_sequences, 3, [3, 4])


def run_rnn(understated: int) -> None:
    """Every space is whole. Only the size that is given for one of them is short."""
    network, arena = network_for(RNN, constants.RnnAlgorithm.STANDARD), Arena()
    inputs = make_inputs(RNN, Fill.REAL, 0)
    x, h0 = (arena.tensor(n, inputs[n], Form(inputs[n].shape, FLOAT32)) for n in ("x", "h0"))
    y, hn = arena.output("y", like=x), arena.output("hn", like=h0)
    data, state = sequences(RNN, x.shape), h0.descriptor
    spaces = map(arena.workspace, (network.weight_bytes, *network.scratch_bytes(data)))
    sized = [(4 if index == understated else s.size, s) for index, s in enumerate(spaces)]
    call(
        "cudnnRNNForward",
        *(network.descriptor, constants.ForwardMode.TRAINING),
        arena.integers("lengths", RNN.lengths),
        *(data, x, data, y, state, h0, hn, state, None, None),
        *(part for space in sized for part in space),
    )


rnn_with_a_short_weight_space = partial(run_rnn, understated=0)
rnn_with_a_short_workspace = partial(run_rnn, understated=1)
