"""The witness: hears in cuDNN's own log which work it did, and what it complained of."""

import ctypes
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .binding import Cudnn, version_text
from .constants import Severity
from .described import LOGGED_TYPES, Described, evident_layout
from .steps import SEQUEL, sequel_in, steps_of_a_sequel

CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int, *(ctypes.c_void_p,) * 3)
HEADLINE = re.compile(r"\(v(\d+)[^)]*\) function (\w+)\(\) called")
TENSOR_TYPE = re.compile(r" (?:dataType|type): type=cudnnDataType_t; val=CUDNN_DATA_(\w+)")
TENSOR = re.compile(
    rf"{TENSOR_TYPE.pattern}[^[]{{0,400}}?"
    r" dimA: [^[]*\[([\d,]+)\];(?:\s+strideA: [^[]*\[([\d,]+)\];)?"
    r"(?:(?:\s+(?:uid|alignment\w*): .*)*\s+isVirtual: type=bool; val=(true))?"
)
# These two run any graph, and name its operations in the message.
GRAPH_FUNCTIONS = ("cudnnBackendExecute", "cudnnBackendExecuteInternal")
NAMED_ENGINE = re.compile(
    r"type=cudnn(?:\w+Algo|BatchNormMode|PoolingMode|SamplerType)_t; val=CUDNN_(\w+)"
)
NODE = re.compile(
    r"(?:: type=CUDNN_BACKEND_OPERATION_|operation: type=\w+; val=)(\w+?)(?:_DESCRIPTOR)?\b"
)


@dataclass(frozen=True)
class Call:
    """One piece of work that cuDNN logged."""

    operation: str  # empty until an op has recognised it as its own
    engine: int | str | None  # a graph engine's number, or an algorithm's or a mode's name
    version: str
    knobs: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    function: str = field(default="", compare=False)
    graph: tuple[str, ...] = field(default=(), compare=False)  # its operations, in order
    pointwise: tuple[str, ...] = field(default=(), compare=False)  # the modes of those among them
    # What cuDNN was given, which a framework may have converted. Floats are fp32, TF32 or not.
    dtype: str | None = field(default=None, compare=False)
    layout: str | None = field(default=None, compare=False)  # None if both lie alike in memory
    tensors: tuple[Described, ...] = field(default=(), compare=False)  # those in memory


class Witness:
    """Errors are always heard. Calls are heard on request, as that slows plan building tenfold."""

    def __init__(self, cudnn: Cudnn, functions: Iterable[str]) -> None:
        """`functions` are those that compute, besides a graph's."""
        self.cudnn, self.functions = cudnn, {*functions, *GRAPH_FUNCTIONS, SEQUEL}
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
        elif severity == Severity.INFO and function in self.functions:
            self.messages.append(read_message(message))

    def take_calls(self) -> list[Call]:
        messages, self.messages = self.messages, []
        return [*filter(None, map(parse_call, dict.fromkeys(one_for_each_call(messages))))]

    def take_complaints(self) -> list[str]:
        complaints = [
            f"{headline[2]}: {line}"
            for message in self.errors
            if (headline := HEADLINE.search(message))
            for line in re.findall(r"Error: (.*)", message)[:2]
        ]
        self.errors.clear()
        return list(dict.fromkeys(complaints))


def one_for_each_call(messages: list[str]) -> list[str]:
    """A sequel stands in for the message before it, unless that is whole."""
    kept: list[str] = []
    for before, message in pairwise(["", *messages]):
        if SEQUEL not in message[:100]:
            kept.append(message)
        elif "engine_id" not in before:
            is_its_own = "cudnnBackendExecute()" in before[:100]
            kept[len(kept) - is_its_own :] = [message]
    return kept


def read_message(address: int) -> str:
    """Each line ends in NUL, and an empty one ends the message."""
    lines = []
    while line := ctypes.string_at(address):
        lines.append(line)
        address += len(line) + 1
    return b"\n".join(lines).decode(errors="replace")


def parse_call(message: str) -> Call | None:
    if not (headline := HEADLINE.search(message)):
        return None
    if headline[2] == SEQUEL:
        return (sequel := sequel_in(message)) and call_in(sequel, version_text(int(headline[1])))
    number = re.search(r"engine_id: type=int; val=(\d+)", message)
    name = NAMED_ENGINE.search(message)
    knobs = re.findall(r"CUDNN_KNOB_TYPE_(\w+): type=int; val=(-?\d+)", message)
    tensors = tuple(tensors_in(message))
    return Call(
        operation="",
        engine=int(number[1]) if number else name[1] if name else None,
        version=version_text(int(headline[1])),
        knobs={knob: int(value) for knob, value in knobs},
        notes=tuple(re.findall(r"CUDNN_NUMERICAL_NOTE_(\w+): type=bool; val=true", message)),
        function=headline[2],
        graph=tuple(NODE.findall(message)) if headline[2] in GRAPH_FUNCTIONS else (),
        pointwise=tuple(re.findall(r"val=CUDNN_POINTWISE_(\w+)", message)),
        dtype=dtype_in(message),
        layout=None if re.search("RNN|CTC", headline[2]) else evident_layout(*tensors),
        tensors=tensors,
    )


def call_in(sequel: Any, version: str) -> Call:
    steps, engine = steps_of_a_sequel(sequel), sequel["engine"]
    knobs = {name.removeprefix("CUDNN_KNOB_TYPE_"): n for name, n in engine["knobChoices"].items()}
    ports = (port for step in steps for port in step.ports.values())
    return Call(
        operation="",
        engine=engine["engineId"],
        version=version,
        knobs=knobs,
        function=SEQUEL,
        graph=tuple(step.operation for step in steps),
        pointwise=tuple(step.mode for step in steps if step.mode),
        tensors=tuple(port.tensor for port in ports if port.is_in_memory),
    )


def dtype_in(message: str) -> str | None:
    """Of its first tensor, which is never one of a batch norm's statistics."""
    name = TENSOR_TYPE.search(message)
    return LOGGED_TYPES.get(name[1], name[1].lower()) if name else None


def tensors_in(message: str) -> Iterator[Described]:
    for dtype, *lists, is_virtual in TENSOR.findall(message):
        if not is_virtual:
            yield Described(dtype, *(tuple(map(int, re.findall(r"\d+", own))) for own in lists))
