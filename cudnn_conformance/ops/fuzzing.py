"""Random valid cases of all ops, small enough to judge by the thousand."""

from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice

from ..cases import Case, CaseError, Dice
from . import OPS

MAX_FUZZED_ELEMENTS = 2**17


def fuzzed(count: int, seed: int, ops: Container[str] = OPS) -> list[Case]:
    """All different. A longer list begins with the shorter one, and other ops are passed over."""
    return [*islice((case for case in endless(seed) if case.op in ops), count)]


def endless(seed: int) -> Iterator[Case]:
    dice, lots = Dice(seed), [op.fuzzer for op in OPS.values() for _ in range(op.fuzz_weight)]
    seen: set[Case] = set()
    while True:
        draw, before = dice.pick(lots), len(seen)
        while len(seen) == before:
            with suppress(CaseError):
                if (case := draw(dice)).largest_tensor <= MAX_FUZZED_ELEMENTS:
                    seen.add(case)
        yield case
