"""Convolutions in cuDNN's log."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...cases import Padding, Shape
from ...libcudnn import Described, Message
from ...libcudnn.described import layout_of
from ..op import by_names
from ..reading import Inexpressible, Mismatch, Work, evenly, type_of, valid, when, with_tf32
from .case import Conv
from .fused_log import fused_by_the_call, fused_by_the_graph

FUNCTIONS = {
    "cudnnConvolutionForward": "fwd",
    "cudnnConvolutionBiasActivationForward": "fused",
    "cudnnConvolutionBackwardData": "dgrad",
    "cudnnConvolutionBackwardFilter": "wgrad",
}
NODES = {
    **dict.fromkeys(("CONVOLUTION_FORWARD", "CONV_FORWARD"), "fwd"),
    **dict.fromkeys(("CONVOLUTION_BACKWARD_DATA", "CONV_BWD_DATA"), "dgrad"),
    **dict.fromkeys(("CONVOLUTION_BACKWARD_FILTER", "CONV_BWD_FILTER"), "wgrad"),
    "CONV_ADD_BIAS_ACT": "fused",
}


def convolutions_in(message: Message) -> list[Work]:
    if operation := FUNCTIONS.get(message.function):
        pad = evenly(message.numbers("padA"))
        work = convolution_work(message, "fwd" if operation == "fused" else operation, pad)
        work = fused_by_the_call(work, message) if operation == "fused" else work
        return [work._replace(case=with_tf32(work.case, message.word("mathType") != "FMA_MATH"))]
    works, nodes = [], message.nodes
    for node in (node for node in nodes if node.function in NODES):
        pad = tuple(zip(node.numbers("lowerPadA"), node.numbers("upperPadA"), strict=True))
        work = convolution_work(node, NODES[node.function], pad)
        work = fused_by_the_graph(work, message) if len(nodes) > 1 else work
        works.append(work._replace(on_tensor_cores=node.has("NOTE_TENSOR_CORE")))
    return works


CONV_LOG = by_names(FUNCTIONS, NODES, convolutions_in)


@lru_cache(maxsize=2**14)
def convolution(
    x: Described, w: Described, y: Described | None, stride: Shape, pad: Padding, dilation: Shape
) -> Conv:
    dtype, rank = type_of("convolution", x.dtype, w.dtype), len(x.shape) - 2
    if rank < 1 or len(w.shape) != len(x.shape) or not w.shape[1] or x.shape[1] % w.shape[1]:
        raise Mismatch(f"a convolution of {[*x.shape]} by the filter {[*w.shape]}")
    if min(map(min, pad), default=0) < 0:
        raise Inexpressible("a convolution with negative padding")
    axes: dict[str, Sequence[Any]] = {"size": x.shape[2:], "kernel": w.shape[2:]}
    axes |= {"stride": stride, "pad": pad, "dilation": dilation}
    # Frameworks run a 1-D convolution as one of height 1.
    is_row = rank == 2 and (x.shape[2], w.shape[2], pad[0]) == (1, 1, (0, 0)) and x.shape[3] > 1
    case = valid(
        Conv,
        **{"n": x.shape[0], "c": x.shape[1], "k": w.shape[0], "groups": x.shape[1] // w.shape[1]},
        **{field: tuple(values[is_row:rank]) for field, values in axes.items()},
        dtype=dtype,
        layout=layout_of(x, *[y] if y else [], w),
    )
    assert isinstance(case, Conv)
    n, k, *out = case.output_shape
    if y and y.shape != (n, k, *[1] * is_row, *out):
        raise Mismatch(f"{case} with an output of {[*y.shape]}")
    return case


def convolution_work(message: Message, pass_name: str, pad: Padding) -> Work:
    x = message.tensor("dxDesc" if pass_name == "dgrad" else "xDesc")
    w = message.tensor("dwDesc" if pass_name == "wgrad" else "wDesc")
    y = message.tensor("yDesc" if pass_name == "fwd" else "dyDesc")
    window = message.after("convDesc")
    case = convolution(x, w, y, window.numbers("strideA"), pad, window.numbers("dilationA"))
    remarks = {
        "a flipped kernel": window.word("mode") == "CONVOLUTION",
        "gaps in a tensor": x.has_gaps or y.has_gaps,
    }
    return Work(case, pass_name, when(**remarks))
