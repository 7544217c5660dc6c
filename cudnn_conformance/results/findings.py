"""Grouping failures by their cause, and weighing each against the other backends."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .records import Record, Verdict, engine_key


def symptom(record: Record) -> str:
    """How a test failed, without what is particular to its shape."""
    if record.out_of_memory:
        return "out of memory"
    attempt, op = record.first_failure, record.op or record.suite
    if attempt["verdict"] == Verdict.MISMATCH:
        if record.failed_engines:
            return f"mismatch {op.removesuffix('transpose')} {engine_key(record.failed_engines[0])}"
        return f"mismatch {record.suite} {attempt['passes'][:1]}"
    message = attempt["reason"].splitlines()[0].partition(": ")[2]
    wording = re.sub(r"\[.*\]|\(.*\)|0x\w+|\d+", "", message)
    swept = record.failed_engines[:1] if record.engines is not None else []
    return f"{attempt['verdict']} {attempt['status']} {wording} {list(map(engine_key, swept))}"


def headline(record: Record) -> str:
    verdict = record.verdict
    if verdict == Verdict.INTERMITTENT:
        verdict += f" {record.first_failure['verdict']}"
    engines = [f"{e['pass']} engine {e['engine']}" for e in record.failed_engines[:1]]
    return ", ".join(filter(None, [f"{verdict} in {record.backend}", record.status, *engines]))


def rate(failures: int, attempts: int) -> str:
    return f"{failures:,} of {attempts:,} attempts failed ({100 * failures / attempts:.3g}%)"


@dataclass(frozen=True)
class Finding:
    records: list[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def tests(self) -> int:
        """Several engines of one sweep can share a cause."""
        return len({(record.suite, record.case, record.variant) for record in self.records})

    @property
    def rate(self) -> str:
        return rate(sum(r.failures for r in self.records), sum(r.attempts for r in self.records))


def findings_in(records: Sequence[Record]) -> list[Finding]:
    """New ones first, and then the larger."""
    groups = defaultdict(list)
    for part in (part for record in records if record.failed for part in record.by_engine()):
        groups[part.backend, part.known or part.culprit or symptom(part)].append(part)
    findings = map(Finding, groups.values())
    return sorted(findings, key=lambda f: (f.first.known is not None, -len(f.records)))


def second_opinion(finding: Finding, records: Sequence[Record]) -> str:
    """What the other backends made of the same cases, and whose fault that suggests."""
    backend, cases = finding.first.backend, {(r.suite, r.case) for r in finding.records}
    others = [
        r
        for r in records
        if (r.suite, r.case) in cases and r.backend != backend and r.verdict != Verdict.UNSUPPORTED
    ]
    counts = Counter((r.backend, outcome(r)) for r in others)
    listed = "; ".join(f"{name} {what} {count}" for (name, what), count in sorted(counts.items()))
    facts = f"Of these cases, {listed}." if others else "No other backend ran these cases."
    if finding.first.gpu is None:
        return facts
    if finding.first.engines is not None and finding.first.failed_engines:
        return who_chose_it(finding, records)
    if failed_outside_cudnn(finding.first):
        return f"{facts} cuDNN did not do the failing pass: the fault is {backend}'s own."
    if any(r.failed and not failed_outside_cudnn(r) for r in others):
        return f"{facts} That points to cuDNN, the driver or the card."
    if any(r.cudnn for r in others):
        return f"{facts} That points to {backend}, or to an engine that only it chose."
    return facts


def who_chose_it(finding: Finding, records: Sequence[Record]) -> str:
    cases, key = {r.case for r in finding.records}, engine_key(finding.first.failed_engines[0])
    choosers = {
        record.backend
        for record in records
        if record.engines is None and record.case in cases
        for proof in record.passes.values()
        if any((call["operation"], call["engine"]) == key for call in proof["calls"])
    }
    if choosers:
        return f"It was also the choice of {', '.join(sorted(choosers))}."
    return "No backend chose it by itself in this run, but other heuristics or timings can."


def outcome(record: Record) -> str:
    if record.failed:
        return "fails"
    return "passes without cuDNN" if record.verdict == Verdict.FALLBACK else "passes"


def failed_outside_cudnn(record: Record) -> bool:
    """Only a pass that ran to its end has been heard in full."""
    attempt = record.first_failure
    ran = attempt["verdict"] == Verdict.MISMATCH and bool(attempt["passes"])
    return ran and not record.failed_engines
