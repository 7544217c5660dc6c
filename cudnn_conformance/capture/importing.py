"""Reading cases from saved text: cuDNN's log, or an error that was pasted."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import TextIO

from ..cases import Case
from .advice import explanation, how_to_capture
from .ledger import MAX_CASES, Ledger
from .listener import Listener
from .pasted import Pastes
from .shapes import Inexpressible

CHUNK_CHARACTERS = LONGEST_LINE = 2**22
# As srun, torchrun and mpirun label each process's lines.
RANK = re.compile(r" *\d+: |\[\w*\d\]:|\[\d+,\d+\]<\w+>:")
MAX_RANKS = 256


class Ranks:
    """A launcher mixes the lines of its processes, even those of one message."""

    def __init__(self, ledger: Ledger) -> None:
        self.listeners: dict[str, Listener] = defaultdict(partial(Listener, ledger))

    def feed(self, text: str, is_last: bool) -> None:
        first_message = text.rfind("\n", 0, text.find("CuDNN (v") + 1) + 1
        if self.listeners.keys() <= {""} and not RANK.match(text, first_message):
            return self.listeners[""].feed(text, is_last)
        lines: dict[str, list[str]] = {rank: [] for rank in self.listeners}
        for line in text.split("\n"):
            rank = found[0] if (found := RANK.match(line)) else ""
            if rank not in lines and len(lines) < MAX_RANKS:
                lines[rank] = []
            lines.setdefault(rank if rank in lines else "", []).append(line)
        for rank, own in lines.items():
            self.listeners[rank].feed("\n".join([*own, ""]), is_last)


@dataclass(frozen=True)
class Imported:
    cases: list[Case]
    remarks: list[str]


def imported(file: TextIO) -> Imported:
    ledger, pastes = Ledger(), Pastes()
    ranks, advice, is_text = Ranks(ledger), None, True
    pasted: dict[Case, None] = {}

    def feed(text: str, is_last: bool = False) -> None:
        ranks.feed(text, is_last)
        for found in pastes.feed(text, is_last):
            if isinstance(found, Inexpressible):
                ledger.add_other(str(found))
            elif len(pasted) < MAX_CASES:
                pasted[found] = None
            elif found not in pasted:
                ledger.add_other(f"cases past the limit of {MAX_CASES:,}")

    for chunk in iter(partial(file.read, CHUNK_CHARACTERS), ""):
        text = chunk + file.readline(LONGEST_LINE)
        feed(text)
        if not (advice or pasted or ledger.entries):
            advice, is_text = explanation(text), is_text and "\0" not in text
    feed("", is_last=True)

    refused = [listener for listener in ranks.listeners.values() if listener.refusal]
    for listener in refused:
        listener.keep_refused_case()
    cases = list(dict.fromkeys([*ledger.cases(), *pasted]))
    remarks = [*ledger.other_lines(), *(refused[0].last_words() if refused else [])]
    if not cases and advice:
        remarks += [advice, *how_to_capture()]
    elif not cases:
        remarks.append(
            "It holds no case."
            if is_text
            else "It is not UTF-8 text; unpack it, or save it as that."
        )
        remarks += how_to_capture() * is_text
    return Imported(cases, remarks)
