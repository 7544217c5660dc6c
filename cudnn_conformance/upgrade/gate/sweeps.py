"""The engines that a sweep did not run, and whether that leaves the gate unable to tell."""

from collections import defaultdict
from collections.abc import Iterator

from ...records import Key, Obstacle
from ...records.environment import listed
from ...summary.text import tests
from .runs import UNNAMED, Run, Test

WORDS = {
    Obstacle.OUT_OF_MEMORY: "out of memory",
    Obstacle.TOO_LARGE: "too large for the card",
    Obstacle.SKIPPED: "skipped",
}


def gaps(before: Run, after: Run) -> Iterator[str]:
    """Each might hide a regression."""
    found: dict[Obstacle, dict[Key, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, new in after.tests.items():
        if (new.not_run or new.out_of_memory) and (old := before.tests.get(key)):
            for obstacle, pin in new_gaps(key, before, old, after, new):
                found[obstacle][key].append(pin)
    for obstacle, pins in found.items():
        engines = listed(sorted({pin for own in pins.values() for pin in own}))
        yield (
            f"nothing is known of engines that were {WORDS[obstacle]} in {after.folder} alone: "
            f"{engines}, in {tests(len(pins))}, such as {next(iter(pins)).label}"
        )


def new_gaps(
    key: Key, before: Run, old: Test, after: Run, new: Test
) -> Iterator[tuple[Obstacle, str]]:
    if key.is_pinned and new.out_of_memory > old.out_of_memory:
        yield Obstacle.OUT_OF_MEMORY, key.variant
    # Which configuration of a broken engine comes first, and has the others skipped, is chance.
    broken = {seen.symptom.engine for seen in new.seen}
    for (obstacle, pin), count in (new.not_run or {}).items():
        if obstacle is Obstacle.SKIPPED and pin in broken:
            continue
        name, _, engine = pin.partition(":")
        is_more = count > sum(n for (_, own), n in (old.not_run or {}).items() if own == pin)
        if engine != UNNAMED and obstacle is not Obstacle.TOO_LARGE:
            yield from [(obstacle, pin)] * is_more
            continue
        was, now = (configurations(run, test, name) for run, test in ((before, old), (after, new)))
        lost = [own for own, ran in was.items() if now.get(own, 0) < ran and own not in broken]
        if engine == UNNAMED:
            yield from ((obstacle, own) for own in lost or [pin] * is_more)
        elif pin in lost:  # so such a card did hold it
            yield obstacle, pin


def configurations(run: Run, test: Test, name: str) -> dict[str, int]:
    """How many of each engine ran in that pass."""
    coverage = (run.record(test).engines or {}).get(name)
    return {f"{name}:{engine}": count for engine, count in coverage.ran.items()} if coverage else {}


def untested_engines(run: Run) -> list[str]:
    cases: dict[tuple[Obstacle, str], list[str]] = defaultdict(list)
    for key, test in run.tests.items():
        for gap in test.not_run or ():
            cases[gap].append(key.case)
    return [
        f"{pin} on {ids[0] if len(ids) == 1 else f'{len(ids):,} cases'} ({WORDS[obstacle]})"
        for (obstacle, pin), ids in sorted(cases.items())
    ]
