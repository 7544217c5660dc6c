"""Known defects in words: what each is, where it was seen, and its remedy."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..cases import Case
from ..ops.saved_calls import SavedCall
from ..records import Record, Symptom
from ..records.concerns import lookalikes, shape_issues_of
from ..records.known import KnownIssues
from ..records.known_file import Entry, shipped_issues
from ..records.reach import met_by_default
from .text import tests

MOST_HINTED_CASES = 5000  # or a huge capture would end slowly


def remedy_of(entry: Entry) -> str:
    return f"Remedy: {entry.get('remedy', 'None is stated.')}"


def seen_in(entry: Entry) -> str:
    names = {"cudnn": "cuDNN", "framework": "/".join(entry.get("backend", ["the framework"]))}
    versions = [
        f"{name} {re.sub(r'^==([0-9.]+)[.][*]$', lambda exact: exact[1], entry[key])}"
        for key, name in (names | {"keras": "Keras"}).items()
        if key in entry
    ]
    return ", ".join([*versions, *entry.get("architecture", ())]) or "any version"


def description(entry: Entry) -> Iterator[str]:
    yield f"{entry['id']}: {entry['reason']}"
    default = "Default settings meet it." if entry["by_default"] else "Default settings avoid it."
    yield f"  {default}" + " Only some of the cases that fit it fail." * bool(
        entry.get("some_cases")
    )
    yield f"  Holds for: {seen_in(entry)}."
    keys = ("backend", "variant", "engine")
    yield from (f"  {key.title()}: {', '.join(entry[key])}." for key in keys if key in entry)
    yield f"  {remedy_of(entry)}"
    if entry.get("errata"):
        yield "  `cudnn-conformance errata` writes a file that blocks its engines."


def hints(cases: Sequence[Case]) -> Iterator[str]:
    """For shapes that have not been run."""
    entries, fitting = {entry["id"]: entry for entry in shipped_issues()}, defaultdict(list)
    for case in cases[:MOST_HINTED_CASES]:
        for entry in shape_issues_of(case, entries.values()):
            fitting[entry["id"]].append(case)
    # One defect can have several entries.
    distinct = {
        (*own, remedy_of(entries[issue])): issue for issue, own in reversed(fitting.items())
    }
    for issue in reversed(distinct.values()):
        first, *others = fitting[issue]
        entry, more = entries[issue], f" and {len(others):,} more" * bool(others)
        yield f"The known defect {issue} ({seen_in(entry)}) can affect {first}{more}."
        yield f"  {entry['reason']} {remedy_of(entry)}"
    if len(cases) > MOST_HINTED_CASES:
        yield f"Only the first {MOST_HINTED_CASES:,} cases were held against the known defects."


def lookalike_lines(call: SavedCall, backend: str, symptom: Symptom) -> Iterator[str]:
    alike = lookalikes(call, backend, symptom, shipped_issues())
    for entry in reversed({remedy_of(entry): entry for entry in reversed(alike)}.values()):
        yield f"It may be the known defect {entry['id']} ({seen_in(entry)}). {remedy_of(entry)}"


def met_by_default_settings(records: Sequence[Record], known: KnownIssues) -> Iterable[str]:
    """A line for each known issue, so that a green run does not hide them."""
    by_case, met = defaultdict(list), defaultdict(list)
    for record in records:
        by_case[record.case].append(record)
    for record in records:
        for symptom in (symptom for symptom in record.symptoms if symptom.known):
            for backend in met_by_default(record, symptom, by_case[record.case]):
                met[str(symptom.known)].append((backend, record.key))
    for issue, sightings in sorted(met.items()):
        backends = ", ".join(sorted({backend for backend, _ in sightings}))
        where = f"{backends}, {tests(len({key for _, key in sightings}))}"
        entry = known.entry(issue)
        yield f"Default settings met {issue} ({where}): {entry['reason']} {remedy_of(entry)}"
