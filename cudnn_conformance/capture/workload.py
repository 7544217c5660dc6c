"""What a case file says of its program: the calls of each case, and those that got no id."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from ..ops import parse_case
from ..ops.lists import Line
from .ledger import case_line, other_line

NUMBER = r"(\d[\d,]{0,24})"
CALLS = re.compile(rf"{NUMBER}\s+calls?\s*:([^;]*)(?:;\s*with\s+(.*))?", re.IGNORECASE)
OF_A_PASS = re.compile(rf"([a-z]+)\s+{NUMBER}")
WITHOUT_ID = re.compile(rf"No case id for (.*):\s*{NUMBER}\s+calls?", re.IGNORECASE)
# What `capture` writes when calls may be missing, and `upgrade` when a side cannot be trusted.
GAP = re.compile(r"The program (was|exited)|.*(came too fast|rest of the log|not captured)", re.I)
LIBRARY = re.compile(r"On the (baseline|candidate), it used cuDNN ([0-9. ]+)", re.IGNORECASE)
DOUBT = "Cannot tell: "
MOST_NOTES, LONGEST_NOTE = 20, 300


class Workload(Struct):
    calls: dict[str, dict[str, int]] = field(default_factory=dict)  # by id and pass, if counted
    remarks: dict[str, str] = field(default_factory=dict)  # what an id leaves out
    without_id: dict[str, int] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)  # by side, the versions that it logged

    @property
    def is_counted(self) -> bool:
        return bool(self.without_id) or any(self.calls.values())

    def calls_of(self, case: str) -> dict[str, int]:
        """A case that was written by hand counts once for each pass."""
        return self.calls[case] or dict.fromkeys(parse_case(case).passes, 1)

    def join(self, other: "Workload") -> None:
        """With another capture of the same program, so calls are not added up."""
        for case, calls in other.calls.items():
            self.calls[case] = dict(Counter(self.calls.get(case)) | Counter(calls))
        self.without_id = dict(Counter(self.without_id) | Counter(other.without_id))
        self.remarks |= other.remarks
        self.libraries |= other.libraries
        self.gaps = [*dict.fromkeys(self.gaps + other.gaps)]
        self.doubts = [*dict.fromkeys(self.doubts + other.doubts)]

    def lines(self) -> Iterator[str]:
        for case, calls in self.calls.items():
            remarks = [self.remarks[case]] if case in self.remarks else []
            yield case_line(case, Counter(calls), remarks) if calls else case
        notes = [other_line(name, count) for name, count in self.without_id.items()]
        notes += [*self.gaps, *(DOUBT + doubt for doubt in self.doubts)]
        notes += [f"On the {side}, it used cuDNN {own}" for side, own in self.libraries.items()]
        yield from (f"# {note}" for note in notes)


def number(text: str) -> int:
    return int(text.replace(",", ""))


def workload_in(lines: Iterable[Line]) -> Workload:
    workload = Workload()
    for case, comment in lines:
        note = comment[:LONGEST_NOTE]
        if case:
            calls = workload.calls.setdefault(case.id, {})
            if counted := CALLS.match(comment):
                for name, count in OF_A_PASS.findall(counted[2].lower()):
                    calls[name] = calls.get(name, 0) + number(count)
                workload.remarks |= {case.id: counted[3][:LONGEST_NOTE]} if counted[3] else {}
        elif other := WITHOUT_ID.fullmatch(comment):
            name = other[1][:LONGEST_NOTE]
            workload.without_id[name] = workload.without_id.get(name, 0) + number(other[2])
        elif note.lower().startswith(DOUBT.lower()):
            workload.doubts = [*workload.doubts, note[len(DOUBT) :]][:MOST_NOTES]
        elif library := LIBRARY.fullmatch(note):
            workload.libraries[library[1].lower()] = library[2]
        elif GAP.match(note):
            workload.gaps = [*workload.gaps, note][:MOST_NOTES]
    return workload
