"""The symptoms of a record from before they were kept, read from its prose.

The patterns are those of the reasons that such records hold, so they never change.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ..numerics import FAULTS, Kind, Verdict
from .schema import Attempt, Ending, Record
from .symptoms import Symptom, added_up, of_a_fault

PASS = "(?:fwd|bwd|dgrad|wgrad)"
RESULT = r"(?P<tensor>\S+) \([\w -]+ fill\) "
COUNT = re.compile(
    RESULT + r"has (?P<wrong>[\d,]+) of \S+ elements wrong(?: \((?P<nan>[\d,]+) not)?"
)
WORST = re.compile(r"got (\S+), expected (\S+) ±")
PATTERNS = {
    RESULT + r"has the (shape|type) ": Kind.WRONG_FORM,
    RESULT + r"has wrong repeats .* got -?(nan|inf)": Kind.NOT_FINITE,
    RESULT + r"has wrong repeats ": Kind.WRONG_VALUE,
    RESULT + r"is not the same": Kind.NOT_REPEATABLE,
    r"cuDNN wrote (\S+ bytes (before|after)|between the rows of) (?P<tensor>[^,]+)": (
        Kind.OUTSIDE_BUFFER
    ),
    r"cuDNN changed its input (?P<tensor>[^,]+)": Kind.INPUT_CHANGED,
    r"cuDNN left poison in \S+ elements of (?P<tensor>[^,]+)": Kind.UNWRITTEN,
    r"cuDNN (accepted|refused|was (not )?heard)|FindEx chose": Kind.BROKEN_PROMISE,
}
PASSES_BY_TENSOR = {"dx": "dgrad", "dw": "wgrad", "db": "wgrad"}


def symptoms_in(record: Record) -> list[Symptom]:
    failed = [attempt for attempt in record.history if attempt.failed]
    if not failed:
        verdict = Verdict.ERROR if record.verdict is Verdict.INTERMITTENT else record.verdict
        failed = [Attempt(verdict=verdict, engines=record.failed_engines)]
    # Only the first failure has all of its reasons. A later one that begins alike counts as alike.
    first = replace(failed[0], reason=record.reason, status=record.status or failed[0].status)
    alike = [
        first if (a.verdict, a.reason) == (failed[0].verdict, failed[0].reason) else a
        for a in failed
    ]
    symptoms = added_up(of_attempt(record, a) for a in (failed if record.engines else alike))
    issues = {engine.pin: engine for engine in record.failed_engines}
    for symptom in symptoms:
        owner = issues.get(symptom.engine or "", record) if symptom.swept else record
        symptom.known, symptom.resembles = owner.known, owner.resembles
        if symptom.failures == len(failed):  # a soak does not keep every attempt
            symptom.failures = max(record.failures, 1)
    return symptoms


def of_attempt(record: Record, attempt: Attempt) -> Iterator[Symptom]:
    if record.engines is not None and attempt.engines:
        for engine in attempt.engines:
            for symptom in of_ending(engine if engine.verdict else attempt):
                share = engine.share_of_bound if symptom.error != 0 else 0.0
                yield replace(symptom, engine=engine.pin, swept=True, share_of_bound=share)
        return
    for symptom in of_ending(attempt):
        if symptom.error != 0:
            symptom.share_of_bound = record.share_of_bound.get(symptom.tensor or "", 0.0)
        failed = [engine.pin for engine in attempt.engines]
        heard = [pin for pin in record.pins(symptom.pass_name or "") if pin in failed]
        is_lone = len(attempt.passes) < 2
        yield from [replace(symptom, engine=pin) for pin in heard or failed * is_lone] or [symptom]


def of_ending(ending: Ending) -> list[Symptom]:
    text, first_pass = ending.reason or "", next(iter(ending.passes), None)
    found = [symptom for line in text.splitlines() for symptom in of_line(line, ending.passes)]
    if ending.verdict in FAULTS:
        name, _, message = text.partition(": ")
        pass_name, message = (name, message) if re.fullmatch(PASS, name) else (first_pass, text)
        fault = of_a_fault(ending.verdict, pass_name, message, ending.status, ending.signal)
        return [fault, *found]
    return found or [Symptom(kind=Kind.WRONG_VALUE, pass_name=first_pass, reasons=[text])]


def of_line(line: str, passes: list[str]) -> Iterator[Symptom]:
    def symptom(kind: Kind, tensor: str | None) -> Symptom:
        name = pass_of(tensor, passes)
        return Symptom(kind=kind, pass_name=name, tensor=tensor, reasons=[line])

    if counts := COUNT.match(line):
        kinds = [Kind.NOT_FINITE] * bool(counts["nan"])
        kinds += [Kind.WRONG_VALUE] * (counts["nan"] != counts["wrong"])
        yield from (replace(symptom(k, counts["tensor"]), error=error_in(line)) for k in kinds)
        return
    for pattern, kind in PATTERNS.items():
        if match := re.match(rf"(?:{PASS}: )?(?:{pattern})", line):
            own = symptom(kind, match.groupdict().get("tensor"))
            yield replace(own, error=error_in(line)) if WORST.search(line) else own
            return


def pass_of(tensor: str | None, passes: list[str]) -> str | None:
    """Of the passes that failed, the one that computes it."""
    name = tensor or ""
    likely = [PASSES_BY_TENSOR.get(name), "bwd"] if name.startswith("d") else ["fwd"]
    return next((own for own in (*likely, *passes) if own in passes), None)


def error_in(line: str) -> float | None:
    try:
        got, expected = map(float, WORST.findall(line)[0])
    except (IndexError, ValueError):
        return None
    return abs(got - expected) if abs(got - expected) < float("inf") else None
