"""Which known issues concern a case that has not been run, or a failure that has no record."""

from collections.abc import Iterable, Iterator

from ..cases import Case
from ..numerics import FAULTS
from ..ops import OPS
from ..ops.saved_calls import SavedCall
from .known import has_its_words
from .known_file import Entry
from .matching import facts_of_symptom, fits
from .symptoms import Symptom

ALIGNMENT = 16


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
    call: SavedCall, backend: str, symptom: Symptom, entries: Iterable[Entry]
) -> list[Entry]:
    """On a program's own values, which no entry's limits were written for."""
    facts = facts_of_symptom(symptom) | {"backend": [backend], "variant": [*views_like(call)]}
    if not symptom.engine:  # it may only have gone unheard
        del facts["engine"]
    return [entry for entry in issues_of(call.case, entries) if fits(entry, facts)]


def views_like(call: SavedCall) -> Iterator[str]:
    """As the `views` suite names them."""
    for name, own in call.views.items():
        step = ALIGNMENT // call.case.storage(name).itemsize
        yield from [f"float32-{name}"] * own.is_wide
        yield from [f"offset-unaligned-{name}"] * bool(own.offset % step)
        yield from [f"sliced-unaligned-{name}"] * any(s > 1 and s % step for s in own.strides)
    if (earlier := call.earlier_views) is not None:
        moved = (name for name in call.case.shapes if earlier.get(name) != call.views.get(name))
        yield from (f"other-layout-{name}" for name in moved)
