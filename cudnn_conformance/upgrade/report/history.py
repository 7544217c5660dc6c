"""Many runs in a row: the little that is kept of each, and when each failure was seen."""

import math
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median

from msgspec import Struct

from ...records import Identity, Key, rate
from ...records.failures import issue_of_all
from ..gate import Run, runs
from ..gate.changes import samples_of


class Seen(Struct, array_like=True):
    key: Key
    identities: frozenset[Identity]  # of all that had this cause
    cause: str
    symptoms: list[str]
    known: str | None
    failures: int


class Digest(Struct):
    name: str
    failures: list[Seen]
    attempts: dict[str, int]  # a run that passed a test counts towards its rate too
    step_seconds: dict[str, float]


class Sighting(Struct):
    model: str
    suite: str
    case: str
    backend: str
    variant: str
    cause: str
    symptoms: list[str]
    known: str | None
    first: str
    last: str
    runs: int = 0  # in which it failed
    failures: int = 0
    attempts: int = 0  # since it was first seen

    @property
    def rate(self) -> str:
        overall = rate(self.failures, self.attempts)
        return f"in {self.runs} of the runs since, {overall}"


def summed_up(key: Key, group: Sequence[runs.Seen]) -> Seen:
    symptoms = [seen.symptom for seen in group]
    return Seen(
        key,
        frozenset(symptom.identity for symptom in symptoms),
        symptoms[0].cause,
        [symptom.effect for symptom in symptoms],
        issue_of_all([symptom.known for symptom in symptoms]),
        max(symptom.failures for symptom in symptoms),
    )


def digest_of(run: Run) -> Digest:
    """A fuzzed case never comes again, so it has a history only if it found something new."""
    failures = ((test, summed_up(key, group)) for key, test, group in run.failures())
    seen = [own for test, own in failures if not (test.is_fuzzed and own.known)]
    tried = (k for k, t in run.tests.items() if t.failures or not (t.is_fuzzed or t.unsupported))
    timed = {key: samples_of(test) for key, test in run.tests.items() if test.timings}
    return Digest(
        run.folder.absolute().name,
        seen,
        {" ".join(key): run.tests[key].attempts for key in tried},
        {" ".join(key): sum(map(median, samples.values())) for key, samples in timed.items()},
    )


def slimmed(digests: Iterable[Digest]) -> list[Digest]:
    """Without the attempts of tests that have not failed yet, which are nearly all."""
    kept, failed = [], set()
    for digest in digests:
        failed |= {" ".join(seen.key) for seen in digest.failures}
        digest.attempts = {test: digest.attempts[test] for test in failed & digest.attempts.keys()}
        kept.append(digest)
    return kept


def sightings(digests: Sequence[Digest]) -> dict[tuple[Key, frozenset[Identity]], Sighting]:
    found: dict[tuple[Key, frozenset[Identity]], Sighting] = {}
    for digest in digests:
        name = digest.name
        for seen in digest.failures:
            what = (*seen.key, seen.cause, seen.symptoms, seen.known)
            own = found.setdefault((seen.key, seen.identities), Sighting(*what, name, name))
            own.last, own.known = digest.name, seen.known
            own.runs += 1
            own.failures += seen.failures
        for (key, _), own in found.items():
            own.attempts += digest.attempts.get(" ".join(key), 0)
    return found


def relative_times(digests: Sequence[Digest]) -> list[float]:
    """Per run, the geometric mean of each case's time over its time when it was first timed."""
    first: dict[str, float] = {}
    means = []
    for digest in digests:
        ratios = [s / first.setdefault(test, s) for test, s in digest.step_seconds.items() if s > 0]
        means.append(geometric_mean(ratios) if ratios else math.nan)
    return means
