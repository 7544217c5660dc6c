"""The changes that the gate tells apart."""

from dataclasses import dataclass, field
from enum import StrEnum

from ...records import Key, Symptom
from ...records.failures import issue_of_all
from ...records.reach import Reach


class Kind(StrEnum):
    """In the order in which they are shown."""

    NEW_FAILURE = "new-failure"
    NEW_INTERMITTENT = "new-intermittent"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    ERROR_GROWTH = "error-growth"
    SLOWDOWN = "slowdown"
    MEMORY_GROWTH = "memory-growth"
    FIRST_CALL = "first-call"
    FIXED = "fixed"


TITLES = {
    Kind.NEW_FAILURE: "New failures",
    Kind.NEW_INTERMITTENT: "New intermittent failures",
    Kind.FALLBACK: "From cuDNN to fallback",
    Kind.UNSUPPORTED: "Newly unsupported",
    Kind.ERROR_GROWTH: "Errors that grew, still in bounds",
    Kind.SLOWDOWN: "Slowdowns",
    Kind.MEMORY_GROWTH: "Memory growth",
    Kind.FIRST_CALL: "Slower first calls",
    Kind.FIXED: "Fixed or improved",
}


@dataclass(slots=True)
class Change:
    kind: Kind
    key: Key
    cause: str  # what it has in common with others
    detail: str
    symptoms: list[Symptom] = field(default_factory=list)  # which share an engine and a status
    rerun: str | None = None
    chosen_by: list[str] | None = None
    reach: Reach | None = None  # of a new failure
    pass_name: str | None = None
    waiver: str | None = None  # its reason
    blocks: bool = False

    @property
    def engine(self) -> str | None:
        return self.symptoms[0].engine if self.symptoms else None

    @property
    def status(self) -> str | None:
        return self.symptoms[0].status if self.symptoms else None

    @property
    def known(self) -> str | None:
        return issue_of_all([symptom.known for symptom in self.symptoms] or [None])

    @property
    def remarks(self) -> list[str]:
        remarks = [", ".join(symptom.effect for symptom in self.symptoms)] * bool(self.symptoms)
        remarks += [f"known issue {self.known}"] * bool(self.known)
        if self.chosen_by is not None:
            chosen = f"chosen by {', '.join(self.chosen_by)}"
            remarks.append(chosen if self.chosen_by else "only the sweep reached this engine")
        return remarks + [f"waived: {self.waiver}"] * bool(self.waiver)
