"""What pairs a test of one run with that of another."""

from typing import NamedTuple

from ..cases.ops import CASE_TYPES
from ..results.records import CASE_SUITES

NAMED_BY_ID = {*CASE_TYPES, *CASE_SUITES}


class Key(NamedTuple):
    model: str  # empty on a CPU
    suite: str
    case: str
    backend: str
    variant: str

    @property
    def op(self) -> str | None:
        return self.case.partition("-")[0] if self.suite in NAMED_BY_ID else None

    @property
    def is_pinned(self) -> bool:
        return ":" in self.variant

    @property
    def label(self) -> str:
        where = [self.backend, *[self.suite] * (self.suite not in CASE_TYPES), self.variant]
        return f"{self.case} ({', '.join(filter(None, where))})"
