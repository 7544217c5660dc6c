"""What the terminal shows of records."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from .cards import CARD_COLUMNS, card_name, card_rows
from .findings import Finding, headline, rate, second_opinion
from .records import SOUND, Record, Verdict

COLUMNS = ("proven", "passed", "fallback", "unsupported", "known", "failed")
NAMED_CASES = 4
STDERR_LINES = 12


def column_of(verdict: str, known: str | None, cudnn: bool) -> str:
    if verdict not in SOUND:
        return "known" if known else "failed"
    if verdict == Verdict.PASS:
        return "proven" if cudnn else "passed"
    return str(verdict)


def table(records: Sequence[Record], suites: Sequence[str], backends: Sequence[str]) -> list[str]:
    """Op by backend, with the rows in the order given."""
    counts = Counter((r.suite, r.backend, column_of(r.verdict, r.known, r.cudnn)) for r in records)
    totals = Counter(column for _, _, column in counts.elements())
    usual = ("proven", "fallback") if any(record.gpu for record in records) else ("passed",)
    columns = [c for c in COLUMNS if totals[c] or c in (*usual, "unsupported", "failed")]
    rows = [["op", "backend", *columns]]
    for suite in suites:
        present = [b for b in backends if any(counts[suite, b, column] for column in columns)]
        for backend in present:
            label = suite if backend == present[0] else ""
            rows.append([label, backend, *(str(counts[suite, backend, c] or "-") for c in columns)])
    rows.append(["all", "", *(str(totals[column]) for column in columns)])
    return aligned(rows, labels=2)


def cards(records: Sequence[Record]) -> list[str]:
    """A row per GPU, if there were several."""
    results = (
        ((r.suite, r.case, r.backend, r.variant), r.gpu, r.verdict, r.known) for r in records
    )
    rows = card_rows(
        (test, card_name(gpu), verdict, known) for test, gpu, verdict, known in results if gpu
    )
    cells = [[name, *(f"{count:,}" if count else "-" for count in counts)] for name, counts in rows]
    return aligned([["card", *CARD_COLUMNS], *cells], labels=1) if len(rows) > 1 else []


def aligned(rows: Sequence[Sequence[str]], labels: int) -> list[str]:
    """So many columns of labels, and then columns of figures."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]


def explanation(record: Record) -> str:
    """All that is known of one failed test, but for the engines that a known issue explains."""
    parts = record.by_engine()
    return "\n\n".join(map(one_failure, [part for part in parts if not part.known] or parts))


def one_failure(record: Record) -> str:
    attempt = record.first_failure
    lines = [f"{headline(record)}: {record.case}", record.reason or ""]
    if record.engines is not None:
        lines += map(configuration, record.failed_engines)
    lines += [f"cuDNN logged: {complaint}" for complaint in attempt["complaints"]]
    lines.append(rate(record.failures, record.attempts) + ".")
    lines += clues(record)
    if attempt["free_gpu_bytes"] is not None:
        lines.append(f"Free GPU memory: {attempt['free_gpu_bytes'] >> 20:,} MiB.")
    if attempt["stderr"]:
        tail = "\n".join(attempt["stderr"].splitlines()[-STDERR_LINES:])
        lines += ["The worker's output ended with:", indent(tail, "    ")]
    return "\n".join(lines)


def configuration(engine: dict[str, Any]) -> str:
    knobs = " ".join(f"{knob}={value}" for knob, value in engine["knobs"].items())
    ranks = ", ".join(f"{rank} in {mode}" for mode, rank in engine["ranks"].items())
    facts = {"Knobs": knobs or "none", "Notes": ", ".join(engine["notes"]), "Rank": ranks}
    return " ".join(f"{title}: {text}." for title, text in facts.items() if text)


def clues(record: Record) -> Iterator[str]:
    if record.culprit:
        yield f"Culprit: {record.culprit}"
    elif record.culprit_search:
        yield f"No culprit: {record.culprit_search}."
    if record.resembles:
        yield f"Looks like the known issue {record.resembles}, recorded for other versions or GPUs."


def account(finding: Finding, records: Sequence[Record]) -> list[str]:
    """A finding's headline, and then its details."""
    first = finding.first
    return [
        f"{tests(finding.tests)}: {headline(first)}",
        (first.reason or "").splitlines()[0],
        finding.rate + ".",
        *clues(first),
        second_opinion(finding, records),
    ]


def remarks(records: Sequence[Record]) -> Iterator[str]:
    """What is worth knowing about tests that did not fail."""
    off_cudnn = defaultdict(set)
    for record in records:
        if record.suite == "dispatch" and record.verdict == Verdict.FALLBACK:
            for criterion in (record.reason or "").split("; "):
                off_cudnn[criterion].add(record.case)
    if off_cudnn:
        yield "What kept Keras layers off cuDNN:"
    for criterion, cases in sorted(off_cudnn.items()):
        named = ", ".join(sorted(cases)) if len(cases) <= NAMED_CASES else tests(len(cases))
        yield f"    {criterion} ({named})"

    repeated = (record for record in records if record.attempts > 1 and not record.failed)
    if compared := [record.repeatable for record in repeated if record.repeatable is not None]:
        yield f"Repeatable bit for bit: {sum(compared):,} of {tests(len(compared))} repeated."
    if sampled := sum(record.sampled is not None for record in records):
        yield f"Sampled, as too large for the whole reference: {tests(sampled)}."
    if too_big := sum(record.out_of_memory for record in records):
        yield f"{tests(too_big)} ran out of memory, which is no defect of cuDNN's."


def tests(count: int) -> str:
    return f"{count:,} test" + "s" * (count != 1)
