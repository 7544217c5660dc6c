"""Giving each process in a saved log its own messages, whole."""

import re
from collections import defaultdict
from functools import partial

from ..libcudnn.messages import LAST_LINE, LONGEST_MESSAGE
from .ledger import Ledger
from .lines import label_of
from .listener import Listener

MAX_RANKS = 256
LONGEST_PREFIX = 200
FIRST_LINE = "CuDNN (v"
SAMPLE = 2**14  # characters that show whether a log is wrapped
WRAPPED = re.compile(r"[iwe]! .*\n[^!\n]*;\r?\n")
WRAP = re.compile(r"\r?\n(?=[^\r\n])(?!.*[IWEiwe]! )")
FIELD_AFTER_THE_END = re.compile(rf"{LAST_LINE}.*+\s*+[^!\n]*+!(?<=[iwe]!)")
EDGE = re.compile(rf"{re.escape(FIRST_LINE)}|{LAST_LINE}")


class Rank(Listener):
    """Drops the messages of processes that wrote at once under one label, or none."""

    rest_of_text = ""

    def feed(self, text: str, is_last: bool = False) -> None:
        text = self.rest_of_text + text
        if FIELD_AFTER_THE_END.search(text):
            whole, end = self.unmixed(text, is_last)
        else:
            end = len(text) if is_last else max(text.rfind(LAST_LINE), 0)
            end = len(text) if len(text) - end > LONGEST_MESSAGE else end
            whole = text[:end]
        self.rest_of_text = text[end:][-LONGEST_MESSAGE:]
        super().feed(whole, is_last)

    def unmixed(self, text: str, is_last: bool) -> tuple[str, int]:
        """The messages that had the log to themselves, and where the last that is judged ends."""
        kept, begin, begun, ended = [], 0, 0, 0
        for edge in EDGE.finditer(text):
            if edge[0] == FIRST_LINE:
                begun += 1
            elif (ended := ended + 1) >= begun:
                kept.append(self.if_alone(text[begin : edge.start()], begun))
                begin, begun, ended = edge.start(), 0, 0
        if is_last:
            kept.append(self.if_alone(text[begin:], begun))
        return "".join(kept), begin

    def if_alone(self, text: str, messages: int) -> str:
        for _ in range(messages if messages > 1 else 0):
            self.ledger.add_other("messages whose lines are mixed, without labels")
        return text if messages == 1 else ""


class Ranks:
    """A launcher mixes the lines of its processes, even those of one message."""

    def __init__(self, ledger: Ledger) -> None:
        self.listeners: dict[str, Listener] = defaultdict(partial(Rank, ledger))

    def feed(self, text: str, is_last: bool) -> None:
        first_message = text.rfind("\n", 0, text.find(FIRST_LINE) + 1) + 1
        if WRAPPED.search(text, first_message, first_message + SAMPLE):
            text = text[:first_message] + unwrapped(text[first_message:])
        first_line = text[first_message : first_message + LONGEST_PREFIX]
        if self.listeners.keys() <= {""} and not label_of(first_line):
            return self.listeners[""].feed(text, is_last)
        lines: dict[str, list[str]] = {rank: [] for rank in self.listeners}
        for line in text.split("\n"):
            prefix = line.partition("! ")[0][:LONGEST_PREFIX]  # which repeats, and is remembered
            rank = label_of(prefix)
            if rank not in lines and len(lines) < MAX_RANKS:
                lines[rank] = []
            lines.setdefault(rank if rank in lines else "", []).append(line)
        for rank, own in lines.items():
            self.listeners[rank].feed("\n".join([*own, ""]), is_last)


def unwrapped(text: str) -> str:
    """A terminal may have dropped the space after a field's name."""
    return WRAP.sub("", text).replace(":type=", ": type=")
