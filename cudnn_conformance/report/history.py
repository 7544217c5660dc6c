"""Many runs in a row: the little that is kept of each, and when each failure was seen."""

import math
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median

from msgspec import Struct

from ..gate import Run
from ..gate.changes import samples_of
from ..gate.keys import Key
from ..results.findings import rate


class Seen(Struct, array_like=True):
    key: Key
    cause: str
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
    known: str | None
    first: str
    last: str
    runs: int = 0  # in which it failed
    failures: int = 0
    attempts: int = 0  # since it was first seen

    @property
    def rate(self) -> str:
        overall = rate(self.failures, max(self.attempts, self.failures))
        return f"in {self.runs} of the runs since, {overall}"


def digest_of(run: Run) -> Digest:
    """A fuzzed case never comes again, so it has a history only if it found something new."""
    seen = [
        Seen(key, failure.cause, failure.known, failure.failures)
        for key, test, failure in run.failures()
        if not (test.is_fuzzed and failure.known)
    ]
    tried = (
        (key, t) for key, t in run.tests.items() if t.failures or not (t.is_fuzzed or t.unsupported)
    )
    timed = {key: samples_of(test) for key, test in run.tests.items() if test.timings}
    return Digest(
        run.folder.absolute().name,
        seen,
        {" ".join(key): test.attempts for key, test in tried},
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


def sightings(digests: Sequence[Digest]) -> list[Sighting]:
    found: dict[tuple[Key, str], Sighting] = {}
    for digest in digests:
        for seen in digest.failures:
            first = Sighting(*seen.key, seen.cause, seen.known, digest.name, digest.name)
            own = found.setdefault((seen.key, seen.cause), first)
            own.last, own.known = digest.name, seen.known
            own.runs += 1
            own.failures += seen.failures
        for (key, _), own in found.items():
            own.attempts += digest.attempts.get(" ".join(key), 0)
    return list(found.values())


def relative_times(digests: Sequence[Digest]) -> list[float]:
    """Per run, the geometric mean of each case's time over its time when it was first timed."""
    first: dict[str, float] = {}
    means = []
    for digest in digests:
        ratios = [s / first.setdefault(test, s) for test, s in digest.step_seconds.items() if s > 0]
        means.append(geometric_mean(ratios) if ratios else math.nan)
    return means
