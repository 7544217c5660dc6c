"""Matching records against known issues."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import numpy as np
from packaging.specifiers import SpecifierSet

from ..cases import parse_case
from ..workers.messages import Framework
from .known_file import COMPARISON, Entry
from .records import SOUND, Record, Verdict

OPERATORS = {
    **{"<": operator.lt, "<=": operator.le, "==": operator.eq},
    **{">": operator.gt, ">=": operator.ge, "!=": operator.ne},
}


@dataclass(frozen=True)
class KnownIssues:
    entries: Sequence[Entry]
    frameworks: dict[str, Framework]
    capability: str | None

    def annotated(self, record: Record) -> Record:
        if not record.failed:
            return record
        if record.engines is None or not record.failed_engines:
            return replace(record, **self.issues_of(record))
        # Each engine has its own issue, and the test is known only if all of them are.
        parts = [(part, self.issues_of(part)) for part in record.by_engine()]
        engines = [engine | issues for part, issues in parts for engine in part.failed_engines]
        unknown = [issues for _, issues in parts if not issues["known"]]
        return replace(record, failed_engines=engines, **(unknown or [parts[0][1]])[0])

    def issues_of(self, record: Record) -> dict[str, Any]:
        alike = [e for e in self.entries if concerns(e, record) and explains(e, record)]
        known = next((e["id"] for e in alike if self.holds_here(e, record.backend)), None)
        resembles = alike[0]["id"] if alike and self.capability and not known else None
        return {"known": known, "resembles": resembles}

    def reason(self, issue: str) -> str:
        return next(entry["reason"] for entry in self.entries if entry["id"] == issue)

    def stale(self, records: Sequence[Record]) -> dict[str, int]:
        """The entries whose cases all passed, with the number of those cases."""
        counts = {}
        for entry in (entry for entry in self.entries if not entry.get("some_cases")):
            covered = [
                record
                for record in records
                if record.verdict != Verdict.UNSUPPORTED
                and record.suite != "speed"  # which judges no value
                and self.holds_here(entry, record.backend)
                and concerns(entry, record)
                and (record.failed or ran_its_engine(entry, record))
            ]
            if covered and not any(record.failed for record in covered):
                counts[entry["id"]] = len(covered)
        return counts

    def holds_here(self, entry: Entry, backend: str) -> bool:
        framework = self.frameworks[backend]
        versions = {"cudnn": framework.cudnn_version, "framework": framework.version}
        architecture = self.capability and f"sm_{self.capability.replace('.', '')}"
        return allows(entry, "architecture", architecture) and all(
            version is not None and specifiers(entry[key]).contains(version, prereleases=True)
            for key, version in versions.items()
            if key in entry
        )


specifiers = cache(SpecifierSet)


def allows(entry: Entry, key: str, value: str | None) -> bool:
    return key not in entry or value in entry[key]


def concerns(entry: Entry, record: Record) -> bool:
    """Whether the entry is about this test, however that ended."""
    wanted: dict[str, Sequence[str | None]] = {
        "backend": [record.backend],
        "suite": [record.suite, record.op],
        "variant": record.variant.lower().split(","),
    }
    if not all(any(allows(entry, key, v) for v in values) for key, values in wanted.items()):
        return False
    if not any(fnmatchcase(record.case, pattern) for pattern in entry.get("name", ["*"])):
        return False
    if "case" not in entry or record.op is None:
        return "case" not in entry
    case = parse_case(record.case)
    return all(
        any(meets(getattr(case, "size" if name == "in" else name, None), one) for one in wanted)
        for name, wanted in entry["case"].items()
    )


def meets(value: Any, wanted: str) -> bool:
    """A value per axis meets a condition if any axis does."""
    if value is None or isinstance(value, str) or wanted in ("true", "false"):
        return str(value if isinstance(value, str | None) else bool(value)).lower() == wanted
    if wanted.startswith("%"):
        return bool(np.any(np.array(value) % int(wanted[1:]) == 0))
    sign, number = match.groups() if (match := re.fullmatch(COMPARISON, wanted)) else ("==", wanted)
    return bool(np.any(OPERATORS[sign](np.array(value), float(number))))


def explains(entry: Entry, record: Record) -> bool:
    """All that went wrong must fit the entry, so that an old defect cannot hide a new one."""
    worst = max((np.inf if s is None else s for s in record.share_of_bound.values()), default=0)

    def allows_verdict(verdict: str) -> bool:
        is_named = record.verdict == Verdict.INTERMITTENT and allows(
            entry, "verdict", record.verdict
        )
        return is_named or allows(entry, "verdict", verdict)

    def fits(attempt: dict[str, Any]) -> bool:
        engines = attempt["engines"] or [{"pass": "", "engine": ""}]
        return (
            allows_verdict(attempt["verdict"])
            and all(has_engine(entry, failed["pass"], failed["engine"]) for failed in engines)
            and all(allows(entry, "pass", name) for name in attempt["passes"])
            and any(
                text in (attempt["reason"] or "").lower() for text in entry.get("message", [""])
            )
            and (attempt["status"] or "").lower().startswith(tuple(entry.get("status", [""])))
        )

    return (
        worst <= entry.get("max_share_of_bound", np.inf)
        and (worst <= 1 or allows_verdict(Verdict.MISMATCH))
        and all(fits(attempt) for attempt in record.history if attempt["verdict"] not in SOUND)
    )


def has_engine(entry: Entry, operation: str, engine: Any) -> bool:
    return any(allows(entry, "engine", n.lower()) for n in (f"{operation}:{engine}", str(engine)))


def ran_its_engine(entry: Entry, record: Record) -> bool:
    ran = [(c["operation"], c["engine"]) for p in record.passes.values() for c in p["calls"]]
    ran += [(name, engine) for name, p in (record.engines or {}).items() for engine in p["ran"]]
    return "engine" not in entry or any(has_engine(entry, *engine) for engine in ran)
