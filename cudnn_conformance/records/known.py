"""Matching records against known issues."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from ..cases import Case
from ..numerics import Verdict
from ..ops import parse_case
from .failures import failures_of, leading_failure
from .known_file import COMPARISON, RANGES, REMAINDER, Entry
from .matching import facts_of_engine, facts_of_symptom, facts_of_test, fits
from .schema import Record
from .symptoms import Symptom, unbounded

OPERATORS = {
    **{"<": operator.lt, "<=": operator.le, "==": operator.eq},
    **{">": operator.gt, ">=": operator.ge, "!=": operator.ne},
}


@dataclass(frozen=True)
class KnownIssues:
    entries: Sequence[Entry]
    versions: Mapping[str, Mapping[str, str | None]]  # by backend, and then as entries name them
    capability: str | None

    def annotated(self, record: Record) -> Record:
        """Every symptom needs an entry, so that an old defect cannot hide a new one."""
        if not record.failed:
            return record
        entries = [entry for entry in self.entries if concerns(entry, record)]
        symptoms = [self.with_its_issue(s, record, entries) for s in record.symptoms]
        record = replace(record, symptoms=symptoms)
        for failure in failures_of(record):
            for engine in failure.configurations:
                engine.known, engine.resembles = failure.known, failure.resembles
        leading = leading_failure(record)
        return replace(record, known=leading.known, resembles=leading.resembles)

    def with_its_issue(self, symptom: Symptom, record: Record, entries: list[Entry]) -> Symptom:
        alike = [e for e in entries if explains(e, symptom, record) or spoils(e, symptom, record)]
        known = next((e["id"] for e in alike if self.holds_here(e, record.backend)), None)
        resembles = alike[0]["id"] if alike and self.capability and not known else None
        return replace(symptom, known=known, resembles=resembles)

    def entry(self, issue: str) -> Entry:
        return next(entry for entry in self.entries if entry["id"] == issue)

    def stale(self, records: Sequence[Record]) -> dict[str, int]:
        """The entries whose cases all passed, with the number of those cases."""
        counts = {}
        for entry in (entry for entry in self.entries if not entry.get("some_cases")):
            backends = {name for name in self.versions if self.holds_here(entry, name)}
            tried = (
                record
                for record in records
                if record.backend in backends
                and record.verdict != Verdict.UNSUPPORTED
                and record.suite != "speed"  # which judges no value
            )
            own = [r for r in tried if fits(entry, facts_of_test(r.key))]
            if any(record.failed and concerns(entry, record) for record in own):
                continue
            ran = (r for r in own if not r.failed and ran_its_engine(entry, r))
            if passed := sum(concerns(entry, record) for record in ran):
                counts[entry["id"]] = passed
        return counts

    def holds_here(self, entry: Entry, backend: str) -> bool:
        architecture = f"sm_{self.capability.replace('.', '')}" if self.capability else ""
        return fits(entry, {"architecture": [architecture]}) and all(
            (version := self.versions[backend].get(key))
            and specifiers(entry[key]).contains(version, prereleases=True)
            for key in RANGES
            if key in entry
        )


specifiers = cache(SpecifierSet)


def concerns(entry: Entry, record: Record) -> bool:
    """Whether the entry is about this test, however that ended."""
    if not fits(entry, facts_of_test(record.key)):
        return False
    if record.key.has_own_values and "variant" not in entry:
        return False  # whoever brings a call wants to know if it is wrong
    if needs_its_own_entry(record) and not is_about_launches(entry):
        return False
    if "case" not in entry or record.op is None:
        return "case" not in entry
    return has_its_words(entry, parse_case(record.case))


def has_its_words(entry: Entry, case: Case) -> bool:
    return all(
        any(meets(case.value_of(name), one) for one in wanted)
        for name, wanted in entry.get("case", {}).items()
    )


def needs_its_own_entry(record: Record) -> bool:
    """The same engines were right in an ordinary launch. Only a compiler may take others."""
    return record.launches is not None and not record.key.is_compiled


def is_about_launches(entry: Entry) -> bool:
    return "variant" in entry or "launches" in entry.get("suite", ())


def meets(value: Any, wanted: str) -> bool:
    """A value per axis meets a condition if any axis does."""
    if value is None or isinstance(value, str) or wanted in ("true", "false"):
        return str(value if isinstance(value, str | None) else bool(value)).lower() == wanted
    if match := re.fullmatch(REMAINDER, wanted):
        negation, divisor, remainder = match.groups()
        differs = np.array(value) % int(divisor) != int(remainder or 0)
        return bool(np.any(differs == bool(negation)))
    sign, number = match.groups() if (match := re.fullmatch(COMPARISON, wanted)) else ("==", wanted)
    return bool(np.any(OPERATORS[sign](np.array(value), float(number))))


def explains(entry: Entry, symptom: Symptom, record: Record) -> bool:
    failures = symptom.failures if symptom.swept else record.failures
    verdicts = [symptom.verdict, *[Verdict.INTERMITTENT] * (failures < record.attempts)]
    return (
        fits(entry, facts_of_symptom(symptom) | {"verdict": [*verdicts]})
        and unbounded(symptom.share_of_bound) <= entry.get("max_share_of_bound", np.inf)
        and unbounded(symptom.error) <= entry.get("max_error", np.inf)
        and all(
            any(text in reason.lower() for text in entry.get("message", [""]))
            for reason in symptom.reasons
        )
    )


def spoils(entry: Entry, symptom: Symptom, record: Record) -> bool:
    """A sound backward engine passes on the errors of another engine's forward pass."""
    if symptom.swept or symptom.pass_name != "bwd" or "fwd" not in entry.get("pass", ()):
        return False
    forward = (s for s in record.symptoms if s.pass_name == "fwd" and explains(entry, s, record))
    engines = [s.engine for s in forward]
    if "max_share_of_bound" in entry:  # so small an error may pass its bound only in a gradient
        engines += record.pins("fwd")
    return any(explains(entry, replace(symptom, engine=engine), record) for engine in engines)


def ran_its_engine(entry: Entry, record: Record) -> bool:
    swept = (f"{name}:{e}" for name, own in (record.engines or {}).items() for e in own.ran)
    return any(fits(entry, facts_of_engine(pin)) for pin in [*record.pins(), *swept] or [""])
