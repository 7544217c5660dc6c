"""The keys of a record that the gate reads. The parser skips the rest, which is most of it."""

from typing import Annotated

from msgspec import Meta, Struct, field

from ..results.records import Verdict

Count = Annotated[int, Meta(ge=0)]


class Card(Struct, frozen=True, gc=False):
    model: str
    host: str = ""
    index: int | None = None


class Timing(Struct, gc=False):
    seconds: dict[str, Annotated[list[Annotated[float, Meta(ge=0)]], Meta(min_length=2)]]
    first_call_seconds: float
    scratch_bytes: int | None


class Brief(Struct, kw_only=True, gc=False):
    """Enough for a test that passed."""

    suite: str
    case: str
    backend: str
    variant: str
    origin: str
    gpu: Card | None
    verdict: Verdict
    cudnn: bool
    attempts: Count
    failures: Count
    known: str | None = None
    share_of_bound: dict[str, float | None] = {}
    timing: Timing | None = None


class FailedEngine(Struct, gc=False):
    operation: str = field(name="pass")
    engine: int | str | None = None
    verdict: str | None = None
    status: str | None = None
    reason: str | None = None
    known: str | None = None
    rerun: str | None = None
    share_of_bound: float | None = 0.0

    @property
    def pin(self) -> str:
        return f"{self.operation}:{self.engine}"


class Attempt(Struct, gc=False):
    verdict: str
    status: str | None = None
    reason: str | None = None
    out_of_memory: bool = False
    engines: list[FailedEngine] = []


class Call(Struct, gc=False):
    operation: str
    engine: int | str | None


class Proof(Struct, gc=False):
    calls: list[Call] = []


class Coverage(Struct, gc=False):
    ran: dict[str, int]
    out_of_memory: int = 0
    skipped: int = 0


class Details(Struct, gc=False):
    """Read where a test failed or changed."""

    reason: str | None = None
    status: str | None = None
    culprit: str | None = None
    rerun: str | None = None
    failed_engines: list[FailedEngine] = []
    history: list[Attempt] = []
    passes: dict[str, Proof] = {}
    engines: dict[str, Coverage] | None = None

    def pins(self, *passes: str) -> list[str]:
        """The engines that were heard, in these passes or in all."""
        calls = (
            c for name, p in self.passes.items() for c in p.calls if name in passes or not passes
        )
        return list(dict.fromkeys(f"{call.operation}:{call.engine}" for call in calls))


class Planned(Struct, frozen=True, gc=False):
    suite: str
    case: str
    backend: str
    variant: str
