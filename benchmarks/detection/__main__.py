"""Which planted faults each rule catches, over the cases of a tier. It needs no GPU.

    python -m benchmarks.detection

Exits with 1 if the judge flags a sound result, or misses a fault in every case of an op and a type.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from cudnn_conformance.ops import OPS

from ..ops import tier
from .attention_rules import ATTENTION_PEERS
from .bench import Key, Sighting, sightings
from .faults import FAULTS
from .faults.planting import TYPES
from .rules import OURS, RULES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tier", default="standard", choices=("smoke", "standard"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--op", choices=OPS, help="only this one")
    given = parser.parse_args()

    cases = [
        case for case in tier(given.tier) if case.dtype in TYPES and given.op in (case.op, None)
    ]
    seen: dict[Key, list[Sighting]] = defaultdict(list)
    spawn = get_context("spawn")
    with ProcessPoolExecutor(None, spawn, threadpool_limits, (1,)) as pool:
        for found in pool.map(partial(sightings, seed=given.seed), cases, chunksize=4):
            for key, sighting in found.items():
                seen[key].append(sighting)

    print(f"{len({name for name, _, _ in seen})} faults in {len(cases):,} cases")
    of_attention = {key: own for key, own in seen.items() if key[1] == "attention"}
    others = {key: own for key, own in seen.items() if key not in of_attention}
    for own, rules in ((others, RULES), (of_attention, (OURS, *ATTENTION_PEERS))):
        if own:
            print("\n".join(["", *per_fault(own, rules), "", *totals(own, rules)]))
    missed = [key for key, own in seen.items() if not any(OURS in s.caught_by for s in own)]
    for key in missed:
        print("Missed:", *key)
    return bool(missed)


def row(title: str, cells: Iterable[object]) -> str:
    return f"{title:<52}" + "".join(f"{cell!s:>20}" for cell in cells)


def per_fault(seen: dict[Key, list[Sighting]], rules: Sequence[str]) -> Iterable[str]:
    yield row("Cases caught, of those changed beyond rounding", ["of", *rules])
    for fault in FAULTS:
        for dtype in fault.types:
            if own := [s for op in fault.ops for s in seen.get((fault.name, op, dtype), [])]:
                beyond = [s for s in own if s.is_beyond_rounding]
                caught = Counter(rule for s in beyond for rule in s.caught_by)
                yield row(f"{fault.name}, {dtype}", [len(beyond), *(caught[r] for r in rules)])


def totals(seen: dict[Key, list[Sighting]], rules: Sequence[str]) -> Iterable[str]:
    yield row("", ["of", *rules])
    for dtype in (*TYPES, "all"):
        if not (planted := [own for key, own in seen.items() if dtype in (key[2], "all")]):
            continue
        found = Counter(r for own in planted for r in set().union(*(s.caught_by for s in own)))
        title = f"Faults caught by some case, per op, {dtype}"
        yield row(title, [len(planted), *(found[rule] for rule in rules)])
        beyond = [s for own in planted for s in own if s.is_beyond_rounding]
        caught = Counter(rule for s in beyond for rule in s.caught_by)
        shares = (f"{caught[rule] / len(beyond):.2%}" for rule in rules)
        yield row(f"Cases caught, {dtype}", [len(beyond), *shares])


if __name__ == "__main__":
    sys.exit(main())
