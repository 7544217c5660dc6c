"""Random values that lean to the edges, from which each op's fuzzer makes its cases."""

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .base import LAYOUTS

T = TypeVar("T")

PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 53, 61, 97, 127, 251)
# The half types have most of the engines.
LIKELY_TYPES = ("fp64", "fp32", "tf32", "tf32", "fp16", "fp16", "fp16", "bf16", "bf16", "bf16")
LONGEST_AXIS = {1: 257, 2: 65, 3: 17}


class Dice:
    def __init__(self, seed: int) -> None:
        self.roll = random.Random(seed).random  # the one method whose sequence Python keeps stable

    def chance(self, probability: float) -> bool:
        return self.roll() < probability

    def pick(self, values: Sequence[T]) -> T:
        return values[int(self.roll() * len(values))]

    def upto(self, most: int, least: int = 1) -> int:
        return self.pick(range(least, most + 1))

    def size(self, most: int) -> int:
        """One, a prime, a power of two or its neighbour, a multiple of eight, or any."""
        powers = [2**k for k in range(1, most.bit_length())]
        neighbours = [power + step for power in powers for step in (-1, 1)]
        eights, every = range(8, most + 1, 8), range(1, most + 1)
        kind = self.pick([[1], PRIMES, neighbours, powers, powers, eights, every])
        return self.pick([value for value in kind if value <= most] or every)

    def per_axis(self, rank: int, draw: Callable[[], T]) -> tuple[T, ...]:
        """Many engines take only what is the same on all axes."""
        return (draw(),) * rank if self.chance(0.6) else tuple(draw() for _ in range(rank))


def spatial(dice: Dice) -> dict[str, Any]:
    rank = dice.pick((1, 2, 2, 2, 2, 3))
    return {
        "n": dice.size(33),
        "size": tuple(dice.size(LONGEST_AXIS[rank]) for _ in range(rank)),
        "dtype": dice.pick(LIKELY_TYPES),
        "layout": dice.pick(LAYOUTS),
    }


def window(dice: Dice, rank: int, most_pad: Callable[[int], int]) -> dict[str, Any]:
    kernel = dice.per_axis(rank, lambda: dice.pick((1, 1, 2, 3, 3, 3, 4, 5, 5, 7, dice.upto(11))))
    stride = dice.per_axis(rank, lambda: dice.pick((1, 1, 1, 1, 2, 2, 3, 4, dice.upto(8))))

    def any_pad(taps: int) -> int:
        return dice.upto(most_pad(taps), least=0)

    side = dice.pick((lambda taps: 0, lambda taps: taps // 2, most_pad, any_pad, any_pad))
    before = [side(taps) for taps in kernel]
    after = [any_pad(taps) for taps in kernel] if dice.chance(0.1) else before
    return {"kernel": kernel, "stride": stride, "pad": tuple(zip(before, after, strict=True))}
