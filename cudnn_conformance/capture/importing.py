"""Reading cases from saved text: cuDNN's log, or an error that was pasted."""

from dataclasses import dataclass
from functools import partial
from typing import TextIO

from ..cases import Case
from .advice import explanation, how_to_capture
from .ledger import MAX_CASES, Ledger
from .listener import Listener
from .pasted import Pastes
from .shapes import Inexpressible

CHUNK_CHARACTERS = 2**22


@dataclass(frozen=True)
class Imported:
    cases: list[Case]
    remarks: list[str]


def imported(file: TextIO) -> Imported:
    ledger, pastes = Ledger(), Pastes()
    listener, advice, is_text = Listener(ledger), None, True
    pasted: dict[Case, None] = {}

    def feed(text: str, is_last: bool = False) -> None:
        listener.feed(text, is_last)
        for found in pastes.feed(text, is_last):
            if isinstance(found, Inexpressible):
                ledger.add_other(str(found))
            elif len(pasted) < MAX_CASES:
                pasted[found] = None
            elif found not in pasted:
                ledger.add_other(f"cases past the limit of {MAX_CASES:,}")

    for chunk in iter(partial(file.read, CHUNK_CHARACTERS), ""):
        text = chunk + file.readline(CHUNK_CHARACTERS)
        feed(text)
        if not (advice or pasted or ledger.entries):
            advice, is_text = explanation(text), is_text and "\0" not in text
    feed("", is_last=True)

    listener.keep_refused_case()
    cases = list(dict.fromkeys([*ledger.cases(), *pasted]))
    remarks = [*ledger.other_lines(), *(listener.last_words() if listener.refusal else [])]
    if not cases and advice:
        remarks += [advice, *how_to_capture()]
    elif not cases:
        remarks.append("It holds no case." if is_text else "It is not UTF-8 text; save it as that.")
        remarks += how_to_capture() * is_text
    return Imported(cases, remarks)
