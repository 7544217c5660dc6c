"""Thresholds and waivers, from the user's TOML file. docs/upgrade.md describes its keys."""

import datetime
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta

from ...records import matching
from ...records.matching import OF_A_SYMPTOM, OF_A_TEST, Conditions
from ...records.toml_file import Choices, Table, Text, TomlError, read_toml
from .kinds import Change, Kind

NEVER_BLOCK = (Kind.FIRST_CALL, Kind.FIXED)
CONDITIONS = {
    "change": ("|".join(kind for kind in Kind if kind not in NEVER_BLOCK), "slowdown"),
    **OF_A_TEST,
    **OF_A_SYMPTOM,
    "known": (r"\S.*", "cudnn-rnn-approximate-tanh"),
    "gpu": (r"\S.*", "*H100*"),
}
Share = Annotated[float, Meta(ge=0, le=5)]  # a 10 is more likely to have meant 10%
Amount = Annotated[float, Meta(ge=0, le=10**6)]


class Thresholds(Table):
    slowdown: Share = 0.10
    least_microseconds: Amount = 3.0
    memory_growth: Share = 0.25
    least_mebibytes: Amount = 8.0
    error_growth: Annotated[float, Meta(ge=1, le=10**6)] = 4.0
    error_growth_blocks: bool = False
    significance: Annotated[float, Meta(ge=0, le=0.5)] = 0.001


class Waiver(Conditions, kw_only=True, dict=True):
    reason: Text
    change: Choices = UNSET
    known: Choices = UNSET
    gpu: Choices = UNSET
    expires: Any = None  # TOML has dates with and without quotes, and with a time

    def __post_init__(self) -> None:
        self.reason, self.expires = " ".join(self.reason.split()), expiry(self.expires)
        if not self.conditions:
            raise TomlError("it has no condition, so it would waive everything")

    @cached_property
    def conditions(self) -> dict[str, list[str]]:
        return matching.conditions_in(self, CONDITIONS)

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.date.today()

    def covers(self, change: Change) -> bool:
        """Every symptom of it, if it is a failure."""
        facts = matching.facts_of_test(change.key)
        facts |= {"change": [change.kind], "gpu": [change.key.model]}
        parts = [matching.facts_of_symptom(s) | {"known": [s.known or ""]} for s in change.symptoms]
        none: dict[str, list[str]] = {name: [] for name in (*OF_A_SYMPTOM, "known")}
        return all(matching.fits(self.conditions, facts | part) for part in parts or [none])


class Config(Table):
    thresholds: Thresholds = msgspec.field(default_factory=Thresholds)
    waiver: tuple[Waiver, ...] = ()


@dataclass(frozen=True)
class Policy:
    thresholds: Thresholds = field(default_factory=Thresholds)
    waivers: tuple[Waiver, ...] = ()
    allow_cpu: bool = False
    across_models: bool = False

    @classmethod
    def read(cls, path: Path | None, allow_cpu: bool, across_models: bool) -> "Policy":
        config = read_toml(path, Config) if path else Config()
        return cls(config.thresholds, config.waiver, allow_cpu, across_models)

    def apply(self, change: Change) -> Waiver | None:
        """Decides whether the change blocks."""
        is_minor = change.kind is Kind.ERROR_GROWTH and not self.thresholds.error_growth_blocks
        if change.kind in NEVER_BLOCK or is_minor:
            return None
        waiver = next((w for w in self.waivers if not w.has_expired and w.covers(change)), None)
        change.waiver, change.blocks = waiver.reason if waiver else None, waiver is None
        return waiver


def expiry(value: Any) -> datetime.date | None:
    try:
        return None if value is None else datetime.datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise TomlError(f"expires = {value!r} is no date; write it like 2027-03-31") from None
