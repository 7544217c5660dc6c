"""The changes that the gate tells apart."""

from dataclasses import dataclass
from enum import StrEnum

from .keys import Key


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
    engine: str | None = None
    status: str | None = None
    known: str | None = None
    rerun: str | None = None
    chosen_by: list[str] | None = None
    pass_name: str | None = None
    waiver: str | None = None  # its reason
    blocks: bool = False

    @property
    def remarks(self) -> list[str]:
        remarks = [f"known issue {self.known}"] if self.known else []
        if self.chosen_by is not None:
            chosen = f"chosen by {', '.join(self.chosen_by)}"
            remarks.append(chosen if self.chosen_by else "only the sweep reached this engine")
        return remarks + [f"waived: {self.waiver}"] * bool(self.waiver)
