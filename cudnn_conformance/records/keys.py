"""What pairs a test of one run with that of another."""

from typing import NamedTuple

from ..ops import CASE_TYPES

DIRECT_BACKEND = "cupy"
BACKEND_NAMES = ("torch", "tensorflow", "jax", DIRECT_BACKEND)
# The suites besides the ops' own whose tests are named by a case id.
CASE_SUITES = ("launches", "memory", "selection", "speed", "views")
NAMED_BY_ID = {*CASE_TYPES, *CASE_SUITES}
OWN_VALUES = "tensors"  # the variant of a call that `watch` saved


def op_named(suite: str, case: str) -> str | None:
    """None unless `case` is an id."""
    return case.partition("-")[0] if suite in NAMED_BY_ID else None


class Key(NamedTuple):
    model: str  # empty on a CPU
    suite: str
    case: str
    backend: str
    variant: str

    @property
    def op(self) -> str | None:
        return op_named(self.suite, self.case)

    @property
    def is_pinned(self) -> bool:
        return ":" in self.variant

    @property
    def is_sweep(self) -> bool:
        return "engines" in self.variant

    @property
    def has_own_values(self) -> bool:
        return OWN_VALUES in self.variant.split(",")

    @property
    def is_compiled(self) -> bool:
        return "compiled" in self.variant.split(",")

    @property
    def is_find(self) -> bool:
        return "find" in self.variant.split(",")

    @property
    def is_by_timing(self) -> bool:
        """Such a test may take another engine each time that it runs."""
        is_autotuned = self.backend == "jax" and self.is_compiled
        return self.suite == "selection" or self.is_find or is_autotuned

    @property
    def label(self) -> str:
        where = [self.backend, *[self.suite] * (self.suite not in CASE_TYPES), self.variant]
        return f"{self.case} ({', '.join(filter(None, where))})"
