"""The page's tables and lists, as plain values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...ops import CASE_TYPES
from ...records import Key, rate
from ...summary.cards import card_name, card_rows
from ...summary.text import column_of
from ..gate import Decision, Run
from ..gate.changes import microseconds, samples_of
from ..gate.kinds import Kind
from ..gate.rendering import heading
from .history import Digest, sightings, summed_up

# A row is a test, what happened, remarks and a command. A group is a title, a style and its rows.
Row = list[str]
Section = dict[str, Any]
WORST_FIRST = ("failed", "known", "proven", "passed", "fallback", "unsupported")


def matrix(run: Run) -> dict[tuple[str, str], dict[str, list[tuple[str, int]]]]:
    """By op and backend, and then by type: how many tests ended in each way."""
    counts: dict[tuple[str, str], dict[str, Counter[str]]]
    counts = defaultdict(lambda: defaultdict(Counter))
    for r in run.results:
        if r.key.op in CASE_TYPES and r.key.suite != "speed":
            for dtype in {form.dtype for form in r.forms}:
                counts[r.key.op, r.key.backend][dtype][column_of(r.verdict, r.known, r.cudnn)] += 1
    return {
        row: {
            t: [(way, own[way]) for way in WORST_FIRST if own[way]]
            for t, own in counts[row].items()
        }
        for row in sorted(counts, key=lambda row: ([*CASE_TYPES].index(row[0]), row[1]))
    }


def cards(run: Run) -> list[tuple[str, list[int]]]:
    names = {card: card_name(card) for card in {result.card for result in run.results} if card}
    if len(names) < 2:
        return []
    return card_rows((r.key[1:], names[r.card], r.verdict, r.known) for r in run.results if r.card)


def changes(decision: Decision) -> Iterator[Section]:
    for kind, groups in decision.sections():
        calm = "good" if kind is Kind.FIXED else "warn"
        shown = []
        for cause, own in groups:
            rows = [[c.key.label, c.detail, "; ".join(c.remarks), c.rerun or ""] for c in own]
            shown.append([cause, "bad" if own[0].blocks else calm, rows])
        yield {"title": heading(kind, groups), "groups": shown}


def findings(run: Run, digests: Sequence[Digest]) -> Iterator[Section]:
    history = sightings(digests)
    groups: dict[tuple[bool, str], list[Row]] = defaultdict(list)
    for key, test, group in run.failures():
        failure = summed_up(key, group)
        remarks = [rate(failure.failures, test.attempts), ", ".join(failure.symptoms)]
        remarks += [failure.cause] * bool(failure.known)
        if seen := history.pop((key, failure.identities), None):
            remarks.append(f"first seen in {seen.first}; {seen.rate}")
        cause = f"known issue {failure.known}" if failure.known else failure.cause
        row = [key.label, group[0].reason, "; ".join(remarks), group[0].rerun]
        groups[failure.known is not None, f"{cause}, in {key.backend}"].append(row)
    ordered = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    yield {
        "title": f"All failures of this run, by cause ({sum(map(len, groups.values())):,})",
        "groups": [[cause, "warn" if known else "bad", rows] for (known, cause), rows in ordered],
    }

    gone: dict[str, list[Row]] = defaultdict(list)
    for seen in history.values():
        label = Key(seen.model, seen.suite, seen.case, seen.backend, seen.variant).label
        when = f"{', '.join(seen.symptoms)}; first seen in {seen.first}, last in {seen.last}"
        row = [label, when, seen.rate, ""]
        gone[f"{seen.cause}, in {seen.backend}"].append(row)
    yield {
        "title": f"Failures of earlier runs only ({len(history):,})",
        "groups": [[cause, "plain", rows] for cause, rows in gone.items()],
    }


def timings(run: Run) -> Section:
    groups: dict[str, list[Row]] = defaultdict(list)
    for key, test in run.tests.items():
        if test.timings:
            times = (f"{name} {microseconds(own)}" for name, own in samples_of(test).items())
            first = test.timings[0]
            remarks = f"first call {first.first_call_seconds:.2f} s"
            if first.scratch_bytes is not None:
                remarks += f"; {first.scratch_bytes / 2**20:,.1f} MiB"
            remarks += "; without cuDNN" * bool(test.fallback)
            groups[f"{key.op} in {key.backend}"].append([key.label, ", ".join(times), remarks, ""])
    return {"title": "Timings", "groups": [[name, "plain", rows] for name, rows in groups.items()]}
