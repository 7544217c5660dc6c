"""Thresholds and waivers, from the user's TOML file. docs/gate.md describes its keys."""

import datetime
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..records.matching import OF_A_SYMPTOM, OF_A_TEST, facts_of_symptom, facts_of_test, fits
from ..records.toml_file import TomlError, are_tables, choices, did_you_mean, lower_keys, toml_file
from .kinds import Change, Kind

NEVER_BLOCK = (Kind.FIRST_CALL, Kind.FIXED)
CONDITIONS = {
    "change": ("|".join(kind for kind in Kind if kind not in NEVER_BLOCK), "slowdown"),
    **OF_A_TEST,
    **OF_A_SYMPTOM,
    "known": (r"\S.*", "cudnn-rnn-approximate-tanh"),
    "gpu": (r"\S.*", "*H100*"),
}
# The first two are shares, and a 10 is more likely to have meant 10%.
RANGES: dict[str, tuple[float, float]] = {
    "slowdown": (0, 5),
    "memory_growth": (0, 5),
    "significance": (0, 0.5),
    "error_growth": (1, 10**6),
}
WAIVER_KEYS = ("reason", "expires", *CONDITIONS)


@dataclass(frozen=True)
class Thresholds:
    slowdown: float = 0.10
    least_microseconds: float = 3.0
    memory_growth: float = 0.25
    least_mebibytes: float = 8.0
    error_growth: float = 4.0
    error_growth_blocks: bool = False
    significance: float = 0.001


@dataclass(frozen=True)
class Waiver:
    reason: str
    conditions: dict[str, list[str]]
    expires: datetime.date | None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.date.today()

    def covers(self, change: Change) -> bool:
        """Every symptom of it, if it is a failure."""
        facts = facts_of_test(change.key)
        facts |= {"change": [change.kind], "gpu": [change.key.model]}
        parts = [facts_of_symptom(s) | {"known": [s.known or ""]} for s in change.symptoms]
        none: dict[str, list[str]] = {name: [] for name in (*OF_A_SYMPTOM, "known")}
        return all(fits(self.conditions, facts | part) for part in parts or [none])


@dataclass(frozen=True)
class Policy:
    thresholds: Thresholds = Thresholds()
    waivers: list[Waiver] = field(default_factory=list)
    allow_cpu: bool = False
    across_models: bool = False

    @classmethod
    def read(cls, path: Path | None, allow_cpu: bool, across_models: bool) -> "Policy":
        if path is None:
            return cls(allow_cpu=allow_cpu, across_models=across_models)
        with toml_file(path) as document:
            limits, tables = document.pop("thresholds", {}), document.pop("waiver", [])
            if document or not isinstance(limits, dict) or not are_tables(tables):
                raise TomlError("it may have one [thresholds] table, and [[waiver]] tables")
            waivers = [read_waiver(n, lower_keys(table)) for n, table in enumerate(tables, 1)]
            return cls(read_thresholds(lower_keys(limits)), waivers, allow_cpu, across_models)

    def apply(self, change: Change) -> Waiver | None:
        """Decides whether the change blocks."""
        is_minor = change.kind is Kind.ERROR_GROWTH and not self.thresholds.error_growth_blocks
        if change.kind in NEVER_BLOCK or is_minor:
            return None
        waiver = next((w for w in self.waivers if not w.has_expired and w.covers(change)), None)
        change.waiver, change.blocks = waiver.reason if waiver else None, waiver is None
        return waiver


def read_thresholds(table: dict[str, Any]) -> Thresholds:
    defaults = {own.name: own.default for own in fields(Thresholds)}
    for name, value in table.items():
        if name not in defaults:
            raise TomlError(f"{name!r} is not a threshold{did_you_mean(name, defaults)}")
        if isinstance(defaults[name], bool):
            if not isinstance(value, bool):
                raise TomlError(f"{name} must be true or false")
            continue
        least, most = RANGES.get(name, (0, 10**6))
        if type(value) not in (int, float) or not least <= value <= most:
            raise TomlError(
                f"{name} = {value!r} is not a number from {least} to {most:,}; "
                f"the default is {defaults[name]}"
            )
    return Thresholds(**table)


def read_waiver(number: int, table: dict[str, Any]) -> Waiver:
    try:
        if unknown := [key for key in table if key not in WAIVER_KEYS]:
            raise TomlError(f"{unknown[0]!r} is not a key{did_you_mean(unknown[0], WAIVER_KEYS)}")
        reason, expires = table.pop("reason", None), table.pop("expires", None)
        if not (isinstance(reason, str) and reason.strip()):
            raise TomlError("it has no 'reason'")
        if not table:
            raise TomlError("it has no condition, so it would waive everything")
        conditions = {key: choices(key, value, *CONDITIONS[key]) for key, value in table.items()}
        return Waiver(" ".join(reason.split()), conditions, expiry(expires))
    except TomlError as error:
        raise TomlError(f"waiver {number}: {error}") from None


def expiry(value: Any) -> datetime.date | None:
    try:
        return None if value is None else datetime.datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise TomlError(f"expires = {value!r} is no date; write it like 2027-03-31") from None
