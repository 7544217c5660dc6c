"""The witness: hears in cuDNN's own log which work it did, and what it complained of."""

import ctypes
import math
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from .binding import Cudnn, version_text
from .constants import Severity

CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int, *(ctypes.c_void_p,) * 3)
HEADLINE = re.compile(r"\(v(\d+)[^)]*\) function (\w+)\(\) called")
TENSOR_TYPE = re.compile(r" (?:dataType|type): type=cudnnDataType_t; val=CUDNN_DATA_(\w+)")
TENSOR_SHAPE = re.compile(r" dimA: [^[]*\[([\d,]+)\];\s+strideA: [^[]*\[([\d,]+)\]")
TYPES = {"DOUBLE": "fp64", "FLOAT": "fp32", "HALF": "fp16", "BFLOAT16": "bf16"}

# The functions that compute, by the op and the operation they do.
WORK = {
    "cudnnConvolutionForward": ("conv", "fwd"),
    "cudnnConvolutionBiasActivationForward": ("conv", "fused"),
    "cudnnConvolutionBackwardData": ("conv", "dgrad"),
    "cudnnConvolutionBackwardFilter": ("conv", "wgrad"),
    "cudnnPoolingForward": ("pool", "fwd"),
    "cudnnPoolingBackward": ("pool", "bwd"),
    "cudnnBatchNormalizationForwardInference": ("bnorm", "fwd"),
    "cudnnBatchNormalizationForwardTraining": ("bnorm", "fwd"),
    "cudnnBatchNormalizationForwardTrainingEx": ("bnorm", "fwd"),
    "cudnnBatchNormalizationBackward": ("bnorm", "bwd"),
    "cudnnBatchNormalizationBackwardEx": ("bnorm", "bwd"),
    "cudnnRNNForward": ("rnn", "fwd"),
    "cudnnRNNBackwardData_v8": ("rnn", "dgrad"),
    "cudnnRNNBackwardWeights_v8": ("rnn", "wgrad"),
}
# These two run any graph, and name its operations in the message.
GRAPH_FUNCTIONS = ("cudnnBackendExecute", "cudnnBackendExecuteInternal")
GRAPH_WORK = {
    "CONVOLUTION_FORWARD|CONV_FORWARD": ("conv", "fwd"),
    "CONVOLUTION_BACKWARD_DATA|CONV_BWD_DATA": ("conv", "dgrad"),
    "CONVOLUTION_BACKWARD_FILTER|CONV_BWD_FILTER": ("conv", "wgrad"),
    "CONV_ADD_BIAS_ACT": ("conv", "fused"),
    "RESAMPLE_FWD": ("pool", "fwd"),
    "RESAMPLE_BWD": ("pool", "bwd"),
    "NORM_FORWARD": ("bnorm", "fwd"),
    "NORM_BACKWARD": ("bnorm", "bwd"),
}


@dataclass(frozen=True)
class Call:
    """One piece of work that cuDNN logged."""

    op: str
    operation: str
    engine: int | str | None  # a graph engine's number, or an algorithm's or a mode's name
    version: str
    knobs: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    function: str = field(default="", compare=False)
    # What cuDNN was given, which a framework may have converted. Floats are fp32, TF32 or not.
    dtype: str | None = field(default=None, compare=False)
    layout: str | None = field(default=None, compare=False)  # None if both lie alike in memory


class Witness:
    """Errors are always heard. Calls are heard on request, as that slows plan building tenfold."""

    def __init__(self, cudnn: Cudnn) -> None:
        self.cudnn = cudnn
        self.messages: list[str] = []
        self.errors: deque[str] = deque(maxlen=3)
        self.callback = CALLBACK(self.hear)
        self.listen(to_calls=False)

    def listen(self, to_calls: bool) -> None:
        mask = 1 << Severity.ERROR | to_calls << Severity.INFO
        self.cudnn.call("cudnnSetCallback", mask, None, self.callback)
        self.messages.clear()
        self.errors.clear()

    def hear(self, severity: int, _user_data: int, _details: int, message: int) -> None:
        function = ctypes.string_at(message).partition(b" function ")[2].partition(b"(")[0].decode()
        if severity <= Severity.ERROR:
            self.errors.append(read_message(message))
        elif severity == Severity.INFO and (function in WORK or function in GRAPH_FUNCTIONS):
            self.messages.append(read_message(message))

    def take_calls(self) -> list[Call]:
        messages, self.messages = self.messages, []
        return calls_in(messages)

    def take_complaints(self) -> list[str]:
        complaints = [
            f"{headline[2]}: {line}"
            for message in self.errors
            if (headline := HEADLINE.search(message))
            for line in re.findall(r"Error: (.*)", message)[:2]
        ]
        self.errors.clear()
        return list(dict.fromkeys(complaints))


def read_message(address: int) -> str:
    """Each line ends in NUL, and an empty one ends the message."""
    lines = []
    while line := ctypes.string_at(address):
        lines.append(line)
        address += len(line) + 1
    return b"\n".join(lines).decode(errors="replace")


def calls_in(messages: Iterable[str]) -> list[Call]:
    """Each distinct call once: cuDNN logs many of them twice."""
    calls: list[Call] = []
    for message in messages:
        if (call := parse_call(message)) and call not in calls:
            calls.append(call)
    return calls


def parse_call(message: str) -> Call | None:
    headline = HEADLINE.search(message)
    work = headline and (WORK.get(headline[2]) or graph_work(headline[2], message))
    if not headline or not work:
        return None
    number = re.search(r"engine_id: type=int; val=(\d+)", message)
    name = re.search(r"type=cudnn(?:\w+Algo|BatchNormMode|PoolingMode)_t; val=CUDNN_(\w+)", message)
    knobs = re.findall(r"CUDNN_KNOB_TYPE_(\w+): type=int; val=(-?\d+)", message)
    return Call(
        *work,
        engine=int(number[1]) if number else name[1] if name else None,
        version=version_text(int(headline[1])),
        knobs={knob: int(value) for knob, value in knobs},
        notes=tuple(re.findall(r"CUDNN_NUMERICAL_NOTE_(\w+): type=bool; val=true", message)),
        function=headline[2],
        dtype=dtype_in(message),
        layout=None if work[0] == "rnn" else layout_in(message),
    )


def dtype_in(message: str) -> str | None:
    """Of its first tensor, which is never one of a batch norm's statistics."""
    name = TENSOR_TYPE.search(message)
    return TYPES.get(name[1], name[1].lower()) if name else None


def layout_in(message: str) -> str | None:
    for lists in TENSOR_SHAPE.findall(message):
        shape, strides = ([*map(int, numbers.split(","))] for numbers in lists)
        if len(shape) > 2 and shape[1] > 1 and math.prod(shape[2:]) > 1:
            return "nhwc" if strides[1] == 1 else "nchw"
    return None


def graph_work(function: str, message: str) -> tuple[str, str] | None:
    operations = re.findall(r"operation: type=(.*)", message) if function in GRAPH_FUNCTIONS else []
    for pattern, (op, operation) in GRAPH_WORK.items():
        if re.search(pattern, " ".join(operations)):
            return op, "fused" if len(operations) > 1 else operation
    return None
