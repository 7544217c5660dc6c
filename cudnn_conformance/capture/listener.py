"""Following the log of one process: its work, and how it ended."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..libcudnn.binding import version_text
from ..libcudnn.messages import CutOff, Message, Splitter
from ..libcudnn.steps import SEQUEL
from ..ops.reading import Inexpressible, Work
from ..ops.rnn.log import refused_sequences
from .ledger import Ledger
from .work import works_in

SUSPECTS = 5
MAX_REASON_CHARACTERS, MAX_DESCRIPTOR_LINES = 300, 60
REASON = re.compile(r"(?:Error|Warning): (CUDNN_STATUS_\w+); Reason: (.*)")
VERSION = re.compile(r"CuDNN \(v(\d{1,9})")
ADDRESS = re.compile(r"0x[0-9a-f]{9,}")  # would make each complaint a kind of its own
FIELD = re.compile(r"(?:.*?\bi! )?( *\w+): type=\w+(?::|; val=([^;]*);)")
BESIDE_THE_POINT = re.compile(
    r"handle|device|driverVer|multiProc|maxShared|totalGlobal|uid|isByVal|nbDims|NULL_PTR", re.I
)


@dataclass
class Complaint:
    message: Message
    status: str
    reason: str
    is_refusal: bool  # or else a warning on the way to a result

    @property
    def is_error(self) -> bool:
        return self.message.severity == "E"

    @property
    def is_asynchronous(self) -> bool:
        return self.is_error and ("EXECUTION" in self.status or "INTERNAL" in self.status)

    @property
    def explains_the_end(self) -> bool:
        """Frameworks take a plan's refusal in their stride, and try the next."""
        is_routine = not self.is_error and self.message.function == "cudnnBackendFinalize"
        return self.is_refusal and not (is_routine or self.is_asynchronous)

    @property
    def headline(self) -> str:
        verb = "refused" if self.is_refusal else "warned in"
        verb = "failed in" if self.is_asynchronous else verb
        return f"cuDNN {verb} {self.message.function} with {self.status}: {self.reason}"

    @property
    def call(self) -> Message | None:
        return self.message.earlier(self.message.function)

    @property
    def works(self) -> list[Work]:
        with suppress(Inexpressible, CutOff, ValueError):
            if call := self.call:
                is_sequences = call.function == "cudnnSetRNNDataDescriptor"
                return refused_sequences(call) if is_sequences else works_in(call)
        return []

    @property
    def descriptor(self) -> list[str]:
        lines = self.call.text.splitlines() if self.call else []
        wanted = (line for line in lines if not BESIDE_THE_POINT.search(line))
        fields = filter(None, map(FIELD.match, wanted))
        shown = [f"{found[1].replace('    ', '  ')}: {found[2] or ''}".rstrip() for found in fields]
        return [line[:MAX_REASON_CHARACTERS] for line in shown[:MAX_DESCRIPTOR_LINES]]


class Listener:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.splitter = ledger, Splitter()
        self.last_calls: deque[Work | str] = deque(maxlen=SUSPECTS)
        self.complaint: Complaint | None = None  # the latest, until more work follows it
        self.waiting: Message | None = None  # a graph's call, for its sequel

    def feed(self, text: str, is_last: bool = False) -> None:
        for message in self.splitter.feed(text, is_last):
            if message.function == SEQUEL and not message.severity and self.waiting:
                self.hear_waiting(message.text)
                continue
            self.hear_waiting()
            if message.severity:
                self.hear_complaint(message)
            elif message.function.endswith("ErrorString"):
                if self.complaint:
                    self.complaint.is_refusal = True  # the program is about to report it
            elif not message.has("status: type="):
                self.waiting = message
        if is_last or (self.waiting and self.waiting.function != "cudnnBackendExecute"):
            self.hear_waiting()

    def hear_waiting(self, sequel: str = "") -> None:
        if message := self.waiting:
            self.waiting = None
            self.hear_call(message, sequel)

    def rest(self) -> None:
        """Let go of the text, as the process has long been silent."""
        self.feed("", is_last=True)
        self.splitter.forget()
        self.complaint = self.refusal
        if self.complaint:
            self.complaint.message = self.complaint.message.alone()

    def hear_call(self, message: Message, sequel: str) -> None:
        self.complaint = None
        if version := VERSION.search(message.log, message.start, message.end):
            self.ledger.versions.add(version_text(int(version[1])))
        try:
            for work in works_in(message, sequel):
                self.ledger.add(work)
                self.last_calls.append(work)
        except Inexpressible as name:
            self.ledger.add_other(str(name))
            self.last_calls.append(str(name))
        except CutOff:
            self.ledger.add_other(f"a {message.function} whose message is cut off or unreadable")

    def hear_complaint(self, message: Message) -> None:
        found = REASON.search(message.text)
        if not found or found[1] == "CUDNN_STATUS_SUCCESS":
            return
        is_error = message.severity == "E"
        reason = ADDRESS.sub("0x...", found[2].strip()[:MAX_REASON_CHARACTERS])
        kind = "Error" if is_error else "Warning"
        self.ledger.add_complaint(f"{kind} in {message.function}: {found[1]}: {reason}")
        # A warning does not hide an error, and all that follows a failed launch follows from it.
        earlier = self.complaint
        if not (earlier and earlier.is_error) or (is_error and not earlier.is_asynchronous):
            self.complaint = Complaint(message, found[1], reason, is_error)

    @property
    def refusal(self) -> Complaint | None:
        return self.complaint if self.complaint and self.complaint.is_refusal else None

    def keep_refused_case(self) -> None:
        """It may have been refused before it could run."""
        if (refusal := self.refusal) is None:
            return
        for work in refusal.works:
            if work.case not in self.ledger.entries:
                self.ledger.add(work._replace(pass_name="refused"))
            if entry := self.ledger.entries.get(work.case):
                entry.remarks[refusal.status] = None

    def last_words(self) -> Iterator[str]:
        """For a program that failed."""
        if refusal := self.refusal:
            yield refusal.headline
            yield from (f"The case: {self.ledger.settled(work.case)}" for work in refusal.works)
            if descriptor := refusal.descriptor:
                yield from ("It was given:", *descriptor)
        elif self.complaint and not self.last_calls:
            yield self.complaint.headline
        if self.last_calls and not (refusal and refusal.explains_the_end):
            yield "Kernels fail after their call returns, so these last calls are suspects:"
            yield from (f"  {self.named(call)}" for call in self.last_calls)

    def named(self, call: Work | str) -> str:
        if isinstance(call, str):
            return call
        return f"{self.ledger.settled(call.case)} (cuDNN's {call.pass_name})"
