"""Which known issues concern a case that has not been run, or a failure that has no record."""

from collections.abc import Iterable

from ..cases import Case
from ..numerics import FAULTS
from ..ops import OPS
from .known import has_its_words
from .known_file import Entry
from .matching import facts_of_symptom, fits
from .symptoms import Symptom


def issues_of(case: Case, entries: Iterable[Entry]) -> list[Entry]:
    """In any backend, variant and version."""
    return [
        entry
        for entry in entries
        if case.op in ops_of(entry)
        and fits(entry, {"name": [case.id]})
        and has_its_words(entry, case)
    ]


def ops_of(entry: Entry) -> set[str]:
    """One that names no op is told by its engines, or else by the words of its cases."""
    if named := OPS.keys() & entry.get("suite", ()):
        return named
    if "dispatch" in entry.get("suite", ()):
        return set()
    engines = {pin.rpartition(":")[2].upper() for pin in entry.get("engine", ())}
    if by_name := {name for name, op in OPS.items() if engines & op.engines.named.keys()}:
        return by_name
    return {name for name, op in OPS.items() if op.case_type.convolves}


def shape_issues_of(case: Case, entries: Iterable[Entry]) -> list[Entry]:
    """Those that default settings meet, and that the id alone points to."""
    return [
        entry
        for entry in issues_of(case, entries)
        if entry.get("by_default") and "variant" not in entry and not is_told_by_its_words(entry)
        if case.value_of("fusible") or not is_of_fused_engines(entry)
    ]


def is_of_fused_engines(entry: Entry) -> bool:
    return all(pin.startswith("fused:") for pin in entry.get("engine", [""]))


def is_told_by_its_words(entry: Entry) -> bool:
    """Such an error names itself, and its entry says little of the shapes."""
    return "message" in entry and {*entry.get("kind", ())} <= {*FAULTS}


def lookalikes(
    case: Case, backend: str, symptom: Symptom, entries: Iterable[Entry], is_viewed: bool
) -> list[Entry]:
    """On a program's own values, which no entry's limits were written for."""
    facts = facts_of_symptom(symptom) | {"backend": [backend]}
    if not symptom.engine:  # it may only have gone unheard
        del facts["engine"]
    alike = (entry for entry in issues_of(case, entries) if fits(entry, facts))
    found = [entry for entry in alike if is_viewed or "variant" not in entry]
    return sorted(found, key=lambda entry: "variant" in entry)
