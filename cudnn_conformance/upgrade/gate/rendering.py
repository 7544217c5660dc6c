"""A decision for the terminal, as Markdown and as JSON."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from ...host.terminal import printable
from ...summary.text import aligned, tests
from .decision import Decision
from .defects import grouped, in_a_sentence
from .evidence import in_words
from .kinds import TITLES, Change, Kind

Groups = Sequence[tuple[str, list[Change]]]  # by cause

VERDICT_FILE = "gate.json"
MOST_CAUSES, MOST_TESTS = 20, 5
CHANGE_KEYS = (
    "cause",
    "detail",
    "engine",
    "status",
    "known",
    "chosen_by",
    "reach",
    "waiver",
    "rerun",
)
IDENTITY_KEYS = ("kind", "pass", "tensor", "engine", "status", "signal", "gist")
UNCHANGED = ", and no change was tested"
COLOURS = {0: "green", 1: "red", 2: "yellow"}


def render(decision: Decision, form: str) -> str:
    if form == "json":
        return json.dumps(as_json(decision))
    return "\n".join(markdown(decision) if form == "markdown" else terminal(decision))


def write_verdict(decision: Decision, folder: Path) -> None:
    for form, name in (("markdown", "gate.md"), ("json", VERDICT_FILE)):
        (folder / name).write_text(render(decision, form) + "\n", encoding="utf-8")


def heading(kind: Kind, groups: Groups) -> str:
    changes = [change for _, own in groups for change in own]
    is_harmless = kind is not Kind.FIXED and not any(change.blocks for change in changes)
    return f"{TITLES[kind]} ({len(changes):,}{', not blocking' * is_harmless})"


def more(count: int, most: int, what: str) -> list[str]:
    return [f"and {count - most:,} more {what}; the JSON has them all"] * (count > most)


def outline(groups: Groups, quoted: Callable[[str], str], bold: str) -> Iterator[tuple[str, str]]:
    """The causes, their tests and what is known of each, as lines with their indentation."""
    for cause, changes in groups[:MOST_CAUSES]:
        yield "", f"{bold}{tests(len(changes))}{bold}: {quoted(cause)}"
        for change in changes[:MOST_TESTS]:
            yield "  ", quoted(change.key.label)
            rerun = change.rerun if change.blocks else None
            about = [change.detail, "; ".join(change.remarks), rerun]
            yield from (("    ", quoted(line)) for line in about if line)
        yield from (("  ", line) for line in more(len(changes), MOST_TESTS, "tests"))
    yield from (("", line) for line in more(len(groups), MOST_CAUSES, "causes"))


def lists_of(decision: Decision) -> list[tuple[str, list[str]]]:
    others = [("Missing evidence", decision.doubts), ("Notes", decision.notes)]
    return [*grouped(decision.defects), *others]


def terminal(decision: Decision) -> Iterator[str]:
    def title(text: str) -> str:
        return "\n" + typer.style(text, bold=True)

    yield printable(f"Before: {decision.before.folder}")
    yield printable(f"After:  {decision.after.folder}")
    if decision.program:
        yield title("Your workload")
        yield from (printable(f"  {line}") for line in decision.program.lines())
    yield title("What changed in the environment")
    rows = [[*map(printable, (fact, old, "->", new))] for fact, old, new in decision.environment]
    lines = aligned(rows, labels=4) if rows else [decision.if_no_difference]
    yield from (f"  {line.rstrip()}" for line in lines)
    for kind, groups in decision.sections():
        yield title(heading(kind, groups))
        yield from (printable(f"  {indent}{line}") for indent, line in outline(groups, str, ""))
    for name, lines in lists_of(decision):
        yield from [title(name)] * bool(lines)
        yield from (printable(f"  {line}") for line in lines)
    verdict = typer.style(decision.verdict.upper(), fg=COLOURS[decision.exit_code], bold=True)
    yield f"\n{verdict}. {decision.grounds}"
    yield from [decision.program.headline] if decision.program else []
    yield from map(printable, filter(None, [in_a_sentence(decision.defects), decision.offer]))
    yield printable(in_words(decision.not_tested))


def code(text: object) -> str:
    """Any text, inert."""
    line = printable(str(text))
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line or ' '}`"


def markdown(decision: Decision) -> Iterator[str]:
    yield f"## cuDNN gate: {decision.verdict}{'' if decision.tests_a_change else UNCHANGED}\n"
    if decision.program:
        yield from (f"- {code(line)}" for line in decision.program.lines())
        yield ""
    yield f"{decision.grounds} {in_a_sentence(decision.defects)}\n"
    yield from (
        f"{code(line)}\n" for line in (decision.offer, in_words(decision.not_tested)) if line
    )
    yield f"From {code(decision.before.folder)} to {code(decision.after.folder)}."
    for name, lines in lists_of(decision):
        yield from [f"\n### {name}\n"] * bool(lines)
        yield from (f"- {code(line)}" for line in lines)
    yield "\n### What changed in the environment\n"
    header = "| | Before | After |\n|---|---|---|"
    yield header if decision.environment else decision.if_no_difference
    for row in decision.environment:
        yield f"| {' | '.join(code(cell).replace('|', '¦') for cell in row)} |"
    for kind, groups in decision.sections():
        yield f"\n### {heading(kind, groups)}\n"
        yield from (f"{indent}- {line}" for indent, line in outline(groups, code, "**"))


def as_json(decision: Decision) -> dict[str, Any]:
    return {
        "format": 1,
        "verdict": decision.verdict,
        "exit_code": decision.exit_code,
        "before": str(decision.before.folder),
        "after": str(decision.after.folder),
        "environment": [difference._asdict() for difference in decision.environment],
        "change_tested": decision.tests_a_change,
        "missing_evidence": decision.doubts,
        "not_tested": decision.not_tested,
        "notes": decision.notes,
        "workload": decision.program and decision.program.as_json(),
        "defects": [
            {
                "defect": defect.name,
                "new": defect.is_new,
                "reach": defect.reach,
                "by_default_in": sorted(defect.frameworks),
                "tests": len(defect.tests),
                "remedy": defect.remedy,
            }
            for defect in decision.defects
        ],
        "errata": [*decision.curable],
        "compared": decision.compared,
        "old_failures": decision.old_failures,
        "without_baseline": [key._asdict() for key in decision.without_baseline],
        "changes": [
            {
                "change": change.kind,
                "blocks": change.blocks,
                **change.key._asdict(),
                "pass": change.pass_name,
                "symptoms": [
                    dict(zip(IDENTITY_KEYS, own.identity, strict=True)) for own in change.symptoms
                ],
                **{name: getattr(change, name) for name in CHANGE_KEYS},
            }
            for _, groups in decision.sections()
            for _, changes in groups
            for change in changes
        ],
    }
