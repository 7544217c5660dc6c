"""The worker's side of a soak: many launches in flight at once."""

import random
from collections.abc import Iterator

from ..backends.common import Fetch
from .messages import Burst, PassResult, Progress
from .station import Station, fetched


def run_burst(station: Station, burst: Burst) -> Iterator[Progress | list[list[PassResult]]]:
    running = {}
    for number, job in enumerate(burst.jobs):
        yield Progress(number, "fwd")
        for index, inputs in enumerate(job.fills):
            passes = station.start(job.case, inputs)
            running[number, index] = (iter(job.case.passes), passes)

    turns = [key for key in running for _ in burst.jobs[key[0]].case.passes]
    random.Random(burst.seed).shuffle(turns)
    launched: list[tuple[int, int, str, Fetch]] = []
    for number, index in turns:
        names, passes = running[number, index]
        yield Progress(number, name := next(names))
        launched.append((number, index, name, next(passes)))

    results: list[list[PassResult]] = [[] for _ in burst.jobs]
    for number, index, name, fetch in sorted(launched, key=lambda launch: launch[:2]):
        yield Progress(number, name)
        results[number].append(fetched(index, name, fetch))
    yield results
