"""Pooling in cuDNN's log."""

from ...cases import Padding
from ...libcudnn import Described, Message
from ..op import by_names
from ..reading import Work, evenly, spatial_fields, valid
from .case import Pool

POOLING_MODES = {
    "POOLING_MAX": "max",
    "POOLING_MAX_DETERMINISTIC": "max",
    "POOLING_AVERAGE_COUNT_EXCLUDE_PADDING": "avg",
    "POOLING_AVERAGE_COUNT_INCLUDE_PADDING": "avgpad",
}
# The graph API logs its modes as numbers.
RESAMPLE_MODES = {"2": "avgpad", "3": "max", "4": "avg"}
FUNCTIONS = {"cudnnPoolingForward": "fwd", "cudnnPoolingBackward": "bwd"}
NODES = {"RESAMPLE_FWD": "fwd", "RESAMPLE_BWD": "bwd"}


def poolings_in(message: Message) -> list[Work]:
    if name := FUNCTIONS.get(message.function):
        x, y = map(message.tensor, ("srcDesc", "destDesc")[:: 1 if name == "fwd" else -1])
        pad = evenly(message.numbers("paddingA"))
        return [pooling_work(message, name, POOLING_MODES[message.word("mode")], x, y, pad)]
    works = []
    for node in message.nodes:
        if node.function in NODES and (mode := RESAMPLE_MODES.get(node.word("mode"))):
            pad = tuple(zip(node.numbers("prePaddingA"), node.numbers("postPaddingA"), strict=True))
            x, y = node.tensor("dxDesc", "xDesc"), node.tensor("dyDesc", "yDesc")
            works.append(pooling_work(node, NODES[node.function], mode, x, y, pad))
    return works


POOL_LOG = by_names(FUNCTIONS, NODES, poolings_in)


def pooling_work(
    message: Message, pass_name: str, mode: str, x: Described, y: Described, pad: Padding
) -> Work:
    window = message.after("windowDimA")
    kernel, stride = message.numbers("windowDimA"), window.numbers("strideA")
    # An output that is rounded up has windows that hang over the end.
    axes = zip(x.shape[2:], y.shape[2:], kernel, stride, pad, strict=True)
    pad = tuple((b, max(a, (o - 1) * s + k - i - b)) for i, o, k, s, (b, a) in axes)
    fields = spatial_fields("pooling", x) | {"kernel": kernel, "stride": stride, "pad": pad}
    return Work(valid(Pool, mode=mode, **fields), pass_name)
