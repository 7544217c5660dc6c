"""The worker's side of a sweep."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..backends.common import Passes
from ..cases import is_folded
from ..libcudnn import Engine
from .faults import fault_of, is_declined
from .messages import Declined, Fault, PassResult, Staged, Sweep
from .repeats import Repeats
from .station import Station, fetched


def run_sweep(station: Station, sweep: Sweep) -> Iterator[Staged | list[PassResult] | Declined]:
    fits_at_once = not (sweep.fill_by_fill or is_folded(sweep.case))
    stages = [station.stage(sweep.case, *fill) for fill in sweep.fills if fits_at_once]
    yield Staged()
    heard: set[str | None] = set()
    repeats = Repeats()
    for engine in sweep.engines:
        station.tidy()  # of the engine before, which may have taken tens of gigabytes
        # The call names a graph engine, so one of those per pass is proof enough. Only the log
        # tells which engine is behind an algorithm.
        listening = isinstance(engine.name, str) or engine.operation not in heard
        try:
            names = sweep.case.passes_of(engine.operation)
            if fits_at_once:
                running = [stage(engine) for stage in stages]
                for name in names:
                    yield [*map(repeats.shortened, run_pass(station, name, running, listening))]
            else:
                yield from run_fill_by_fill(station, sweep, engine, names)
            heard.add(engine.operation)
        except Exception as error:
            fault = fault_of(error, [], station.gauge)
            if not isinstance(fault, Fault) or not is_declined(fault):
                raise
            station.listen(to_calls=False)
            yield Declined(fault.message, fault.out_of_memory)


def run_pass(
    station: Station, name: str, running: list[Passes], listening: bool
) -> list[PassResult]:
    """All fills are launched before any is fetched: on a shared GPU, each wait costs a turn."""
    fetches = [next(passes) for passes in running[:-1]]
    station.listen(to_calls=listening)
    fetches.append(next(running[-1]))
    calls = station.heard()
    results = [replace(fetched(i, name, fetch), calls=calls) for i, fetch in enumerate(fetches)]
    station.listen(to_calls=False)
    return results


def run_fill_by_fill(
    station: Station, sweep: Sweep, engine: Engine, names: Sequence[str]
) -> Iterable[list[PassResult]]:
    results: dict[str, list[PassResult]] = {name: [] for name in names}
    for index, fill in enumerate(sweep.fills):
        running = [station.stage(sweep.case, *fill)(engine)]
        for name in names:
            (result,) = run_pass(station, name, running, listening=True)
            results[name].append(replace(result, fill=index))
        del running
    return results.values()
