"""Reading cases from saved text: cuDNN's log, or an error that was pasted."""

from functools import partial
from typing import NamedTuple, TextIO

from ..cases import Case
from .advice import HOW_TO_CAPTURE, explanation
from .ledger import Ledger
from .lines import without_colours
from .pasted import Pastes
from .ranks import Ranks

CHUNK_CHARACTERS = LONGEST_LINE = 2**22


class Imported(NamedTuple):
    cases: list[Case]
    remarks: list[str]


def imported(file: TextIO) -> Imported:
    ledger, pastes = Ledger(), Pastes()
    ranks, advice, is_text = Ranks(ledger), None, True
    for chunk in iter(partial(file.read, CHUNK_CHARACTERS), ""):
        text = without_colours(chunk + file.readline(LONGEST_LINE))
        ranks.feed(text, is_last=False)
        pastes.feed(text)
        if not (advice or pastes.sources or ledger.entries):
            advice, is_text = explanation(text), is_text and "\0" not in text
    ranks.feed("", is_last=True)
    pastes.feed("", is_last=True)

    refused = [listener for listener in ranks.listeners.values() if listener.refusal]
    for listener in refused:
        listener.keep_refused_case()
    pasted, remarks = pastes.result()
    cases = list(dict.fromkeys([*ledger.cases(), *pasted]))
    remarks += [
        *ledger.other_lines(),
        *(refused[0].last_words() if refused else []),
        *ledger.remark_lines(),
    ]
    if not cases and advice:
        remarks += [advice, *HOW_TO_CAPTURE]
    elif not cases:
        unreadable = "It is not UTF-8 text; unpack it, or save it as that."
        remarks += ["It holds no case.", *HOW_TO_CAPTURE] if is_text else [unreadable]
    return Imported(cases, remarks)
