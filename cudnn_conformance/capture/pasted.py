"""Finding the errors that hold a shape in a text as it streams by."""

import re
import string
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ..cases import LAYOUTS, Case
from ..ops.conv.case import Conv
from .assembly import REACH, Excerpt, Outcome, outcomes
from .errors import FORMS
from .errors.form import Form
from .errors.pytorch import DUMP, SNIPPET, hides_its_layout
from .ledger import MAX_CASES
from .lines import by_rank

BLOCK = 2**20
PIECE = 2**12  # how closely a cue is placed
OVERLAP = 2**8  # holds a cue, even a wrapped one
LOOK_BACK = 2**18  # for definitions, and the most that the errors of many ranks fill together
MAX_REMARKS = 100
OTHER_THAN_LOG = re.compile(r"\n(?![iweIWE]! |\n)(?=.)")
NOT_SMALL_LETTERS = bytes(set(range(256)) - set(string.ascii_lowercase.encode()))


def small_letters(text: str) -> bytes:
    """Line breaks and time stamps leave these as they are, and they are quick to search."""
    return text.encode(errors="replace").translate(None, NOT_SMALL_LETTERS)


CUES = {form: small_letters(form.cue) for form in FORMS if form.cue}


class Sighting(NamedTuple):
    at: int  # in the whole text
    form: Form


def sightings(text: str, offset: int) -> list[Sighting]:
    letters = small_letters(text)
    present = {cue for cue in {*CUES.values()} if cue in letters}
    found = []
    for at in range(0, len(text) if present else 0, PIECE):
        letters = small_letters(text[at : at + PIECE + OVERLAP])
        for form, cue in CUES.items():
            found += [Sighting(offset + at, form)] * (letters.count(cue) if cue in present else 0)
    return found


class Pastes:
    """Reads a block once the next has come, and only around the cues of errors."""

    def __init__(self) -> None:
        self.text, self.offset = "", 0  # what is kept, and where that begins in the whole text
        self.searched = self.read_up_to = 0
        self.sightings: list[Sighting] = []
        self.sources: dict[Case, set[str]] = {}  # the names of the forms that gave each
        self.notes: dict[str, str] = {}  # the name of the form that caused each

    def feed(self, more: str, is_last: bool = False) -> None:
        begin = max(self.searched - OVERLAP, self.offset)
        self.text += more
        self.searched = end = self.offset + len(self.text)
        # cuDNN's own log holds no such error, and may be most of the text.
        is_log = more.startswith(("\n", "i! ", "I! ")) and not OTHER_THAN_LOG.search(more)
        if not is_log:
            self.sightings += sightings(self.text[begin - self.offset :], begin)
        if is_last:
            # A text mostly ends with its error, so the end is read whatever became of its cue.
            self.sightings += [Sighting(max(end - REACH, 0), form) for form in FORMS]
        while self.read_up_to < end if is_last else self.read_up_to + BLOCK + LOOK_BACK < end:
            self.read_block(min(self.read_up_to + BLOCK, end))
        kept = max(self.read_up_to - LOOK_BACK, self.offset)
        self.text, self.offset = self.text[kept - self.offset :], kept
        self.sightings = [seen for seen in self.sightings if seen.at >= kept]

    def read_block(self, end: int) -> None:
        begin, self.read_up_to = self.read_up_to, end
        near = sorted(
            (seen for seen in self.sightings if begin - LOOK_BACK <= seen.at < end + LOOK_BACK),
            key=lambda seen: seen.at,
        )
        for first, last, forms in stretches(near):
            first, last = max(first, begin - LOOK_BACK), min(last, end + LOOK_BACK)
            if first >= end or last <= begin:
                continue
            cuts = [self.line_start(at) for at in (first, max(first, begin), min(last, end), last)]
            for excerpt in map(Excerpt, by_rank([self.text[a:b] for a, b in pairwise(cuts)])):
                for form in forms:
                    for outcome in outcomes(form, excerpt):
                        self.keep(form, outcome)

    def line_start(self, at: int) -> int:
        """In the text that is kept. A very long line is cut anywhere."""
        at = max(at - self.offset, 0)
        if at >= len(self.text):
            return at
        return self.text.rfind("\n", max(at - PIECE, 0), at) + 1 or at

    def keep(self, form: Form, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            is_full = len(self.notes) >= MAX_REMARKS and outcome not in self.notes
            self.notes["Further errors gave no case." if is_full else outcome] = form.name
            return
        for case in outcome:
            if isinstance(case, str):
                self.keep(form, case)
            elif case in self.sources or len(self.sources) < MAX_CASES:
                self.sources.setdefault(case, set()).add(form.name)
            else:
                self.notes[f"Cases past the limit of {MAX_CASES:,} are left out."] = ""

    def result(self) -> tuple[list[Case], list[str]]:
        """The cases and the remarks. PyTorch's dump knows the layout better than its snippet."""
        cases, remarks = [], [*self.notes]
        for case, names in self.sources.items():
            if isinstance(case, Conv) and names == {SNIPPET.name}:
                twins = [replace(case, layout=layout) for layout in LAYOUTS]
                if any(DUMP.name in self.sources.get(twin, ()) for twin in twins):
                    continue
                if hides_its_layout(case) and DUMP.name in self.notes.values():
                    readings = " or ".join(map(str, twins))
                    remarks.append(f"{SNIPPET.name} is ambiguous: it is {readings}.")
                    continue
            cases.append(case)
        return cases, remarks


def stretches(near: list[Sighting]) -> Iterator[tuple[int, int, list[Form]]]:
    """Where errors may lie, and their forms. Each further rank makes the stretch longer."""
    first, last, forms = 0, 0, set[Form]()
    for at, form in near:
        begin = at - (LOOK_BACK if form.looks_back else REACH)
        if forms and begin > last:
            yield first, last, [form for form in FORMS if form in forms]
            forms = set()
        first = min(first, begin) if forms else begin
        last = min(max(last, at + REACH) + REACH, at + LOOK_BACK)
        forms.add(form)
    if forms:
        yield first, last, [form for form in FORMS if form in forms]
