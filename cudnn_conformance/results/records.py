"""The record of one test. docs/records.md describes its keys."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ..cases.ops import CASE_TYPES


class Verdict(StrEnum):
    PASS = "pass"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    MISMATCH = "mismatch"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INTERMITTENT = "intermittent"


SOUND = (Verdict.PASS, Verdict.FALLBACK, Verdict.UNSUPPORTED)
FAULT_KEYS = ("status", "complaints", "signal", "stderr")
# The suites besides the ops' own whose tests are named by a case id.
CASE_SUITES = ("memory", "selection", "speed")
NAMED_BY_ID = {*CASE_TYPES, *CASE_SUITES}


def op_of(suite: str, case: str) -> str | None:
    """None unless `case` is an id."""
    return case.partition("-")[0] if suite in NAMED_BY_ID else None


@dataclass(kw_only=True)
class Record:
    """Holds JSON values only, so that it travels between processes as it is saved."""

    suite: str
    case: str
    backend: str
    variant: str = ""
    origin: str
    gpu: dict[str, Any] | None
    verdict: str
    reason: str | None = None
    status: str | None = None
    cudnn: bool = False
    library: dict[str, str | None] | None = None
    passes: dict[str, dict[str, Any]] = field(default_factory=dict)
    share_of_bound: dict[str, float | None] = field(default_factory=dict)
    allowances: dict[str, list[str]] = field(default_factory=dict)
    sampled: dict[str, str] | None = None
    failed_engines: list[dict[str, Any]] = field(default_factory=list)
    engines: dict[str, dict[str, Any]] | None = None
    selection: dict[str, dict[str, Any]] | None = None
    timing: dict[str, Any] | None = None
    rerun: str | None = None
    known: str | None = None
    resembles: str | None = None
    culprit: str | None = None
    culprit_search: str | None = None
    repeatable: bool | None = None
    attempts: int = 1
    failures: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        return self.verdict not in SOUND

    @property
    def op(self) -> str | None:
        return op_of(self.suite, self.case)

    @property
    def first_failure(self) -> dict[str, Any]:
        """The attempt that the record describes, if it failed."""
        return next(attempt for attempt in self.history if attempt["verdict"] not in SOUND)

    @property
    def out_of_memory(self) -> bool:
        return self.verdict == Verdict.UNSUPPORTED and self.history[-1]["out_of_memory"]

    def by_engine(self) -> list["Record"]:
        """A failed run on many engines, as if each engine that failed had been a test."""
        if self.engines is None or not self.failed_engines:
            return [self]
        keys: dict[Any, None] = dict.fromkeys(map(engine_key, self.failed_engines))
        if any(a["verdict"] not in SOUND and not a["engines"] for a in self.history):
            keys[None] = None  # it failed before any engine ran
        return [self.part(key) for key in keys]

    def part(self, key: tuple[str, int | str] | None) -> "Record":
        history = [attempt_on(key, attempt) for attempt in self.history]
        failures = [attempt for attempt in history if attempt["verdict"] not in SOUND]
        engines = [engine for engine in self.failed_engines if engine_key(engine) == key]
        shares = [engine["share_of_bound"] for engine in engines]
        issues = engines[0] if engines else {}
        return replace(
            self,
            verdict=failures[0]["verdict"] if len(failures) == self.attempts else "intermittent",
            reason=failures[0]["reason"],
            status=failures[0]["status"],
            share_of_bound={"": None if None in shares else max(shares, default=0)},
            failed_engines=engines,
            known=issues.get("known"),
            resembles=issues.get("resembles"),
            failures=len(failures),
            history=history,
        )


def attempt_on(key: tuple[str, int | str] | None, attempt: dict[str, Any]) -> dict[str, Any]:
    engines = [engine for engine in attempt["engines"] if engine_key(engine) == key]
    if engines:
        own = {name: engines[0][name] for name in ("verdict", "reason", "passes", *FAULT_KEYS)}
        return attempt | own | {"engines": engines}
    if key is None and not attempt["engines"]:
        return attempt
    return attempt | {"verdict": Verdict.PASS.value, "engines": [], "passes": []}


def engine_key(engine: dict[str, Any]) -> tuple[str, int | str]:
    return engine["pass"], engine["engine"]


def distinct_engines(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each configuration that failed in any attempt, as it first did."""
    found: dict[str, dict[str, Any]] = {}
    for engine in (engine for attempt in history for engine in attempt["engines"]):
        found.setdefault(f"{engine_key(engine)} {engine.get('knobs')}", engine)
    return list(found.values())


def figure(value: float) -> float | None:
    """JSON has no infinity."""
    return float(f"{value:.3g}") if math.isfinite(value) else None
