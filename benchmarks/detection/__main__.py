"""Which planted faults each rule catches, over the cases of a tier. It needs no GPU.

    python -m benchmarks.detection

Exits with 1 if the judge flags a sound result, or misses a fault in every case of an op and a type.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from ..ops import tier
from .bench import Key, Sighting, sightings
from .faults import FAULTS
from .faults.planting import TYPES
from .rules import OURS, RULES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tier", default="standard", choices=("smoke", "standard"))
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    cases = [case for case in tier(given.tier) if case.dtype in TYPES]
    seen: dict[Key, list[Sighting]] = defaultdict(list)
    spawn = get_context("spawn")
    with ProcessPoolExecutor(None, spawn, threadpool_limits, (1,)) as pool:
        for found in pool.map(partial(sightings, seed=given.seed), cases, chunksize=4):
            for key, sighting in found.items():
                seen[key].append(sighting)

    print(f"{len(FAULTS)} faults in {len(cases):,} cases\n")
    print("\n".join([*per_fault(seen), "", *totals(seen)]))
    missed = [key for key, own in seen.items() if not any(OURS in s.caught_by for s in own)]
    for key in missed:
        print("Missed:", *key)
    return bool(missed)


def row(title: str, cells: Iterable[object]) -> str:
    return f"{title:<52}" + "".join(f"{cell!s:>20}" for cell in cells)


def per_fault(seen: dict[Key, list[Sighting]]) -> Iterable[str]:
    yield row("Cases caught, of those changed beyond rounding", ["of", *RULES])
    for fault in FAULTS:
        for dtype in fault.types:
            own = [s for op in fault.ops for s in seen.get((fault.name, op, dtype), [])]
            beyond = [s for s in own if s.is_beyond_rounding]
            caught = Counter(rule for s in beyond for rule in s.caught_by)
            yield row(f"{fault.name}, {dtype}", [len(beyond), *(caught[rule] for rule in RULES)])


def totals(seen: dict[Key, list[Sighting]]) -> Iterable[str]:
    yield row("", ["of", *RULES])
    for dtype in (*TYPES, "all"):
        planted = [own for key, own in seen.items() if dtype in (key[2], "all")]
        found = Counter(r for own in planted for r in set().union(*(s.caught_by for s in own)))
        title = f"Faults caught by some case, per op, {dtype}"
        yield row(title, [len(planted), *(found[rule] for rule in RULES)])
        beyond = [s for own in planted for s in own if s.is_beyond_rounding]
        caught = Counter(rule for s in beyond for rule in s.caught_by)
        shares = (f"{caught[rule] / len(beyond):.2%}" for rule in RULES)
        yield row(f"Cases caught, {dtype}", [len(beyond), *shares])


if __name__ == "__main__":
    sys.exit(main())
