"""Grouping failures by their cause, and weighing each against the other backends."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..numerics import Verdict
from ..ops import OPS
from ..records import Failure, Record, failures_of, rate


def headline(failure: Failure) -> str:
    first = failure.symptoms[0]
    verdict = "intermittent " * failure.is_intermittent + first.verdict
    engine = first.engine and first.engine.replace(":", " engine ", 1)
    return ", ".join(filter(None, [f"{verdict} in {failure.record.backend}", first.status, engine]))


@dataclass(frozen=True)
class Finding:
    failures: list[Failure]

    @property
    def first(self) -> Failure:
        return self.failures[0]

    @property
    def records(self) -> list[Record]:
        return [failure.record for failure in self.failures]

    @property
    def tests(self) -> int:
        """Several engines of one sweep can share a cause."""
        return len({(record.suite, record.case, record.variant) for record in self.records})

    @property
    def rate(self) -> str:
        return rate(sum(f.count for f in self.failures), sum(r.attempts for r in self.records))


def findings_in(records: Sequence[Record]) -> list[Finding]:
    """New ones first, and then the larger."""
    groups = defaultdict(list)
    for record in records:
        for failure in failures_of(record):
            # Without an engine, only the op tells one framework's kernels apart.
            family = OPS[record.op].engines.family if record.op else None
            cause = failure.identity, family, failure.is_outside_cudnn and record.suite
            groups[record.backend, failure.known or record.culprit or cause].append(failure)
    findings = map(Finding, groups.values())
    return sorted(findings, key=lambda f: (f.first.known is not None, -len(f.failures)))


def second_opinion(finding: Finding, records: Sequence[Record]) -> str:
    """What the other backends made of the same cases, and whose fault that suggests."""
    backend, cases = finding.first.record.backend, {(r.suite, r.case) for r in finding.records}
    ran = (r for r in records if (r.suite, r.case) in cases and r.verdict != Verdict.UNSUPPORTED)
    others = [record for record in ran if record.backend != backend]
    counts = Counter((r.backend, outcome(r)) for r in others)
    listed = "; ".join(f"{name} {what} {count}" for (name, what), count in sorted(counts.items()))
    facts = f"Of these cases, {listed}." if others else "No other backend ran these cases."
    if finding.first.record.gpu is None:
        return facts
    if finding.first.pin:
        return who_chose_it(finding, records)
    if finding.first.is_outside_cudnn:
        return f"{facts} cuDNN did not do the failing pass: the fault is {backend}'s own."
    if any(not failure.is_outside_cudnn for r in others for failure in failures_of(r)):
        return f"{facts} That points to cuDNN, the driver or the card."
    if any(r.cudnn for r in others):
        return f"{facts} That points to {backend}, or to an engine that only it chose."
    return facts


def who_chose_it(finding: Finding, records: Sequence[Record]) -> str:
    cases = {record.case for record in finding.records}
    choosers = {
        record.backend
        for record in records
        if record.engines is None and record.case in cases and finding.first.pin in record.pins()
    }
    if choosers:
        return f"It was also the choice of {', '.join(sorted(choosers))}."
    return "No backend chose it by itself in this run, but other heuristics or timings can."


def outcome(record: Record) -> str:
    if record.failed:
        return "fails"
    return "passes without cuDNN" if record.verdict == Verdict.FALLBACK else "passes"
