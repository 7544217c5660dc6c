"""Finding the messages that matter in cuDNN's log as it streams by, and reading their fields.

Fields are found by name and order, so that whatever a launcher puts before each line is harmless.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .described import Described, Shape

# Calls that do no work on tensors, or repeat the message of one that does. All others count.
IDLE = (
    r"cudnn(?:Create|Destroy|Set|Get(?!(?:Last)?ErrorString)|Derive|Restore|Query|Find|Build|Make"
    r"|Init|Copy|DropoutGet|RNN[GS]et|GraphLibrary|\w+VersionCheck"
    r"|Backend(?!(?:Execute|ExecuteGraphVisualize|\w+CudaGraph)\())"
)
HEADLINE = re.compile(
    rf"CuDNN \(v(?:(?<=([EW])! CuDNN \(v)|(?![^)]*\) function {IDLE}))"
    r"[^)\n]*\) function (\w+)\(\) called"
)
OPERATION = re.compile(r"type=CUDNN_BACKEND_OPERATION_(\w+)_DESCRIPTOR")
LAST_LINE = "Process="
LONGEST_MESSAGE = 2**20
LOOK_BACK = 2**17


class CutOff(Exception):
    """The message lacks a field."""


@dataclass
class Message:
    function: str
    log: str
    start: int
    end: int
    severity: str | None = None  # E or W; None for a call

    @property
    def text(self) -> str:
        return self.log[self.start : self.end]

    @property
    def nodes(self) -> list["Message"]:
        """The operations of a graph, each named as its function."""
        found = OPERATION.finditer(self.log, self.start, self.end)
        return [Message(node[1], self.log, node.end(), self.end) for node in found]

    def has(self, word: str) -> bool:
        return self.log.find(word, self.start, self.end) >= 0

    def after(self, *names: str) -> "Message":
        """From the first of these fields that it has."""
        for name in names:
            if (place := self.log.find(f" {name}: ", self.start, self.end)) >= 0:
                return Message(self.function, self.log, place + 1, self.end)
        raise CutOff

    def value(self, *names: str) -> str:
        start = self.log.find("val=", self.after(*names).start, self.end)
        end = self.log.find(";", start, self.end)
        if min(start, end) < 0:
            raise CutOff
        return self.log[start + 4 : end]

    def word(self, *names: str) -> str:
        """An enumerator, without its prefix and its number."""
        return self.value(*names).partition(" ")[0].removeprefix("CUDNN_").removeprefix("DATA_")

    def numbers(self, *names: str) -> Shape:
        values = self.value(*names).strip("[]").replace("/1,", ",").removesuffix("/1")
        return tuple(map(int, values.split(","))) if values else ()

    def tensor(self, *names: str) -> Described:
        rest = self.after(*names)
        shape = rest.after("dimA")
        own = Message(self.function, self.log, rest.start, shape.start)
        has_strides = not own.has("FilterDescriptor")
        strides = shape.numbers("strideA") if has_strides else ()
        return Described(own.word("dataType", "type"), rest.numbers("dimA"), strides)

    def alone(self) -> "Message":
        """With no more of the log than it may need."""
        cut = max(self.start - LOOK_BACK, 0)
        log = self.log[cut : self.end]
        return Message(self.function, log, self.start - cut, len(log), self.severity)

    def earlier(self, function: str) -> "Message | None":
        """The latest call of a function before this message, with its arguments."""
        end = self.start
        while (start := self.log.rfind(f"function {function}() called", 0, end)) >= 0:
            call, end = Message(function, self.log, start, end_of(self.log, start)), start
            if not (call.has("status: type=") or call.has("Reason: ")):
                return call
        return None


def end_of(log: str, start: int) -> int:
    """At its time stamp, or wherever it was cut off."""
    end = log.find("CuDNN (v", start + 1)
    end = len(log) if end < 0 else end
    return end if (stamp := log.find("Time: ", start, end)) < 0 else stamp


class Splitter:
    """Keeps what a message may still need: its own beginning, and the call that it complains of."""

    log, unread = "", 0

    def forget(self) -> None:
        self.log, self.unread = "", 0

    def feed(self, text: str, is_last: bool = False) -> Iterator[Message]:
        log, begin = self.log + text, self.unread
        settled = max(log.rfind(LAST_LINE), len(log) - LONGEST_MESSAGE, begin)
        whole = len(log) if is_last else settled
        kept = max(whole - LOOK_BACK, 0)
        self.log, self.unread = log[kept:], whole - kept
        for found in HEADLINE.finditer(log, begin, whole):
            yield Message(found[2], log, found.start(), end_of(log, found.start()), found[1])
