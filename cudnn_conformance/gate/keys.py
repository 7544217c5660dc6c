"""What pairs a test of one run with that of another."""

from typing import NamedTuple

from ..cases.ops import CASE_TYPES
from ..results.records import op_of


class Key(NamedTuple):
    model: str  # empty on a CPU
    suite: str
    case: str
    backend: str
    variant: str

    @property
    def op(self) -> str | None:
        return op_of(self.suite, self.case)

    @property
    def is_pinned(self) -> bool:
        return ":" in self.variant

    @property
    def is_sweep(self) -> bool:
        return "engines" in self.variant

    @property
    def label(self) -> str:
        where = [self.backend, *[self.suite] * (self.suite not in CASE_TYPES), self.variant]
        return f"{self.case} ({', '.join(filter(None, where))})"
