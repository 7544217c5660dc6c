"""What case a message of cuDNN's log stands for."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from ..cases import BNorm, Case, Pool, Rnn
from ..cases.base import Padding, Shape
from ..libcudnn.log import WORK
from .messages import CutOff, Message
from .shapes import (
    Described,
    Inexpressible,
    convolution,
    evenly,
    layout_of,
    type_of,
    valid,
    with_tf32,
)

OPERATION = re.compile(r"type=CUDNN_BACKEND_OPERATION_(\w+)_DESCRIPTOR")
CONVOLUTIONS = {
    "CONVOLUTION_FORWARD": "fwd",
    "CONVOLUTION_BACKWARD_DATA": "dgrad",
    "CONVOLUTION_BACKWARD_FILTER": "wgrad",
}
POOLING_MODES = {
    "POOLING_MAX": "max",
    "POOLING_MAX_DETERMINISTIC": "max",
    "POOLING_AVERAGE_COUNT_EXCLUDE_PADDING": "avg",
    "POOLING_AVERAGE_COUNT_INCLUDE_PADDING": "avgpad",
}
# The graph API logs its modes as numbers.
RESAMPLE_MODES = {"2": "avgpad", "3": "max", "4": "avg"}
BATCH_NORM, TRAINING = "2", "1"

REMEMBERED_LENGTH = 2**14

built = lru_cache(maxsize=2**14)(valid)
built_convolution = lru_cache(maxsize=2**14)(convolution)


class Work(NamedTuple):
    case: Case
    pass_name: str
    remarks: tuple[str, ...] = ()  # how the call differed from the case
    # The graph API is not told whether TF32 is allowed; only the engine that ran can show it.
    on_tensor_cores: bool | None = None


def works_in(message: Message) -> list[Work]:
    """Raises `Inexpressible` or `CutOff`."""
    text = message.text.partition(" variantPack: ")[0]  # which has only addresses
    return (remembered if len(text) < REMEMBERED_LENGTH else read)(message.function, text)


def read(function: str, text: str) -> list[Work]:
    message = Message(function, text, 0, len(text))
    try:
        return graph_works(message) if "Backend" in function else [legacy_work(message)]
    except (ValueError, LookupError):
        raise CutOff from None


remembered = lru_cache(maxsize=2**11)(read)  # a training logs the same messages at every step


def legacy_work(message: Message) -> Work:
    function = message.function
    op, operation = WORK.get(function, ("", ""))
    if op == "conv":
        is_fused = operation == "fused"
        pad = evenly(message.numbers("padA"))
        work = convolution_work(message, "fwd" if is_fused else operation, pad, is_fused)
        return work._replace(case=with_tf32(work.case, message.word("mathType") != "FMA_MATH"))
    if function.startswith("cudnnPooling"):
        is_forward = function.endswith("Forward")
        x, y = map(message.tensor, ("srcDesc", "destDesc")[:: 1 if is_forward else -1])
        mode, pad = POOLING_MODES[message.word("mode")], evenly(message.numbers("paddingA"))
        return pooling_work(message, is_forward, mode, x, y, pad)
    if "Normalization" in function and "Divisive" not in function:
        eps, per_position = (
            float(message.value("epsilon")),
            "PER_ACTIVATION" in message.word("mode"),
        )
        return normalization_work(message, function, eps, per_position)
    if op == "rnn":
        sequences = message.after("xDesc")
        steps, batch, _ = sequences.numbers("dimA")
        case = recurrent(message, steps, batch, sequences.numbers("seqLengthArray"))
        remarks = when(dropout=float(message.value("dropout")) > 0, clipping=message.has("_MINMAX"))
        return Work(case, operation, remarks)
    raise Inexpressible(function)


def graph_works(message: Message) -> list[Work]:
    operations = [*OPERATION.finditer(message.log, message.start, message.end)]
    names, works = [operation[1] for operation in operations], []
    for name, operation in zip(names, operations, strict=True):
        part, is_fused = Message(name, message.log, operation.end(), message.end), len(names) > 1
        if name in CONVOLUTIONS:
            pad = tuple(zip(part.numbers("lowerPadA"), part.numbers("upperPadA"), strict=True))
            work = convolution_work(part, CONVOLUTIONS[name], pad, is_fused)
            works.append(work._replace(on_tensor_cores=part.has("NOTE_TENSOR_CORE")))
        elif name.startswith("RESAMPLE") and (mode := RESAMPLE_MODES.get(part.word("mode"))):
            pad = tuple(zip(part.numbers("prePaddingA"), part.numbers("postPaddingA"), strict=True))
            x, y = part.tensor("dxDesc", "xDesc"), part.tensor("dyDesc", "yDesc")
            works.append(pooling_work(part, name.endswith("FWD"), mode, x, y, pad))
        elif name.startswith("NORM_") and part.word("mode") == BATCH_NORM:
            is_inference = name.endswith("FORWARD") and part.word("fmode") != TRAINING
            work = normalization_work(part, name.title() + "Inference" * is_inference, BNorm.eps)
            works.append(work._replace(remarks=(*work.remarks, "an eps that is not logged")))
    if not names:
        raise CutOff
    if not works:
        raise Inexpressible(graph_name(names))
    return works


def graph_name(operations: list[str]) -> str:
    if any(name.startswith("SDPA") for name in operations) or operations.count("MATMUL") > 1:
        return "attention"
    return "a graph of " + ", ".join(dict.fromkeys(n.lower().replace("_", " ") for n in operations))


def convolution_work(message: Message, pass_name: str, pad: Padding, is_fused: bool) -> Work:
    x = message.tensor("dxDesc" if pass_name == "dgrad" else "xDesc")
    w = message.tensor("dwDesc" if pass_name == "wgrad" else "wDesc")
    y = message.tensor("yDesc" if pass_name == "fwd" else "dyDesc")
    window = message.after("convDesc")
    case = built_convolution(x, w, y, window.numbers("strideA"), pad, window.numbers("dilationA"))
    remarks = {
        "fusion": is_fused,
        "a flipped kernel": window.word("mode") == "CONVOLUTION",
        "gaps in a tensor": x.has_gaps or y.has_gaps,
    }
    return Work(case, pass_name, when(**remarks))


def pooling_work(
    message: Message, is_forward: bool, mode: str, x: Described, y: Described, pad: Padding
) -> Work:
    window = message.after("windowDimA")
    kernel, stride = message.numbers("windowDimA"), window.numbers("strideA")
    # An output that is rounded up has windows that hang over the end.
    axes = zip(x.shape[2:], y.shape[2:], kernel, stride, pad, strict=True)
    pad = tuple((b, max(a, (o - 1) * s + k - i - b)) for i, o, k, s, (b, a) in axes)
    fields = spatial_fields("pooling", x) | {"kernel": kernel, "stride": stride, "pad": pad}
    return Work(built(Pool, mode=mode, **fields), "fwd" if is_forward else "bwd")


def normalization_work(
    message: Message, function: str, eps: float, per_position: bool = False
) -> Work:
    x = message.tensor("xDesc")
    if per_position:
        x = Described(x.dtype, (x.shape[0], math.prod(x.shape[1:]), 1, 1))
    mode = "infer" if "Inference" in function else "train"
    case = built(BNorm, mode=mode, eps=eps, **spatial_fields("batch norm", x))
    remarks = when(fusion=message.has("_BN_A") or message.has("NORM_OPS_NORM_A"))
    return Work(case, "bwd" if "Backward" in function else "fwd", remarks)


def spatial_fields(what: str, x: Described) -> dict[str, object]:
    n, c, *size = x.shape
    form = {"dtype": type_of(what, x.dtype), "layout": layout_of(x)}
    return {"n": n, "c": c, "size": tuple(size), **form}


def recurrent(network: Message, steps: int, batch: int, lengths: Shape) -> Case:
    """From the fields of an RNN's descriptor."""
    if network.word("inputMode") != "LINEAR_INPUT":
        raise Inexpressible("an RNN without input weights")
    c, h, proj, layers = (
        int(network.value(name)) for name in ("inputSize", "hiddenSize", "projSize", "numLayers")
    )
    case = built(
        Rnn,
        mode=network.word("cellMode").removeprefix("RNN_").lower(),
        **{"n": batch, "t": steps, "c": c, "h": h, "layers": layers, "proj": proj * (proj < h)},
        bidir=network.word("bidirectional", "dirMode") == "BIDIRECTIONAL",
        nobias=network.word("biasMode") == "RNN_NO_BIAS",
        ragged=set(lengths) != {steps},
        dtype=type_of("an RNN", network.word("dataType")),
    )
    return with_tf32(case, network.word("mathMode", "mathType") != "FMA_MATH")


def refused_sequences(call: Message) -> list[Work]:
    """cuDNN refuses sequences that are too long before any work on them is logged."""
    network = call.earlier("cudnnSetRNNDescriptor_v8")
    if network is None:
        return []
    steps, batch = (int(call.value(name)) for name in ("maxSeqLength", "batchSize"))
    return [Work(recurrent(network, steps, batch, call.numbers("seqLengthArray")), "fwd")]


def when(**remarks: bool) -> tuple[str, ...]:
    return tuple(remark for remark, holds in remarks.items() if holds)
