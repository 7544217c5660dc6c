"""Random valid cases of all ops, small enough to judge by the thousand."""

from contextlib import suppress

from ..cases import Case, CaseError, Dice
from . import OPS

MAX_FUZZED_ELEMENTS = 2**17


def fuzzed(count: int, seed: int) -> list[Case]:
    """All different. A longer list begins with the shorter one."""
    dice, lots = Dice(seed), [op.fuzzer for op in OPS.values() for _ in range(op.fuzz_weight)]
    cases: dict[Case, None] = {}
    while len(cases) < count:
        draw, before = dice.pick(lots), len(cases)
        while len(cases) == before:
            with suppress(CaseError):
                if (case := draw(dice)).largest_tensor <= MAX_FUZZED_ELEMENTS:
                    cases[case] = None
    return list(cases)
