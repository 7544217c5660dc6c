"""What one process of the program has seen. It leaves this in a file for the command."""

import json
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ..host.files import replacing

MOST_CASES, MOST_REMARKS = 5000, 20


class Event(StrEnum):
    """The values are keys of watch.json."""

    WATCHED = "watched"
    RECOMPUTED = "recomputed"
    BAD = "bad"
    OVERFLOW = "overflow"
    CAME_IN = "not_finite_inputs"
    NOT_RECOMPUTED = "not_recomputed"  # a first call, for its size or for want of time
    UNEXPLAINED = "unexplained"
    UNWATCHED = "unwatched"


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    cases: dict[str, None] = field(default_factory=dict)
    first: dict[str, str] = field(default_factory=dict)  # by event, where it first happened
    remarks: Counter[str] = field(
        default_factory=Counter
    )  # why calls went unwatched or unexplained

    cut_off: int = 0  # processes that have not run their exit handlers

    def note(self, event: Event, where: str = "", why: str = "") -> None:
        self.counts[event] += 1
        if where:
            self.first.setdefault(event, where)
        if why and (why in self.remarks or len(self.remarks) < MOST_REMARKS):
            self.remarks[why] += 1

    def meet(self, case: str) -> None:
        if len(self.cases) < MOST_CASES:
            self.cases[case] = None

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(json.dumps(vars(self)).encode())

    def add(self, path: Path) -> None:
        other = json.loads(path.read_bytes())
        self.cut_off += other["cut_off"]
        self.counts.update(other["counts"])
        self.remarks.update(other["remarks"])
        self.cases, self.first = self.cases | other["cases"], other["first"] | self.first
