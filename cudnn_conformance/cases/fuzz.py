"""Random valid cases that lean to the edges, and are small enough to judge by the thousand."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from .base import LAYOUTS, Case, CaseError
from .ops import BNorm, Conv, ConvTranspose, Pool, Rnn

T = TypeVar("T")

MAX_ELEMENTS = 2**17
MAX_PRODUCTS = 2**26
PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 53, 61, 97, 127, 251)
# The half types have most of the engines.
TYPES = ("fp64", "fp32", "tf32", "tf32", "fp16", "fp16", "fp16", "bf16", "bf16", "bf16")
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


def fuzzed(count: int, seed: int) -> list[Case]:
    """All different. A longer list begins with the shorter one."""
    dice = Dice(seed)
    cases: dict[Case, None] = {}
    while len(cases) < count:
        draw, before = dice.pick(OPS), len(cases)
        while len(cases) == before:
            with suppress(CaseError):
                if is_small(case := draw(dice)):
                    cases[case] = None
    return list(cases)


def is_small(case: Case) -> bool:
    if isinstance(case, Conv):
        products = math.prod(case.filter_shape) * case.sum_lengths["dw"]
        return case.largest_tensor <= MAX_ELEMENTS and products <= MAX_PRODUCTS
    return case.largest_tensor <= MAX_ELEMENTS


def spatial(dice: Dice) -> dict[str, Any]:
    rank = dice.pick((1, 2, 2, 2, 2, 3))
    return {
        "n": dice.size(33),
        "size": tuple(dice.size(LONGEST_AXIS[rank]) for _ in range(rank)),
        "dtype": dice.pick(TYPES),
        "layout": dice.pick(LAYOUTS),
    }


def window(dice: Dice, rank: int, most_pad: Callable[[int], int]) -> dict[str, Any]:
    kernel = dice.per_axis(rank, lambda: dice.pick((1, 1, 2, 3, 3, 3, 4, 5, 5, 7, dice.upto(11))))
    stride = dice.per_axis(rank, lambda: dice.pick((1, 1, 1, 1, 2, 2, 3, 4, dice.upto(8))))

    def none(taps: int) -> int:
        return 0

    def any_pad(taps: int) -> int:
        return dice.upto(most_pad(taps), least=0)

    side = dice.pick((none, lambda taps: taps // 2, most_pad, any_pad, any_pad))
    before = [side(taps) for taps in kernel]
    after = [any_pad(taps) for taps in kernel] if dice.chance(0.1) else before
    return {"kernel": kernel, "stride": stride, "pad": tuple(zip(before, after, strict=True))}


def convolution(dice: Dice) -> dict[str, Any]:
    fields = spatial(dice)
    rank, beyond = len(fields["size"]), dice.upto(2, least=0)
    groups, c, k = 1, dice.size(129), dice.size(129)
    if dice.chance(0.15):
        groups, c, k = dice.size(32), dice.size(16), dice.size(16)
    elif dice.chance(0.1):
        groups, c, k = dice.size(129), 1, dice.pick((1, 1, 2))
    dilation = dice.per_axis(rank, lambda: dice.pick((1, 1, 1, 1, 1, 2, 3, dice.upto(5))))
    channels = {"c": c * groups, "k": k * groups, "groups": groups}
    geometry = window(dice, rank, lambda taps: taps + beyond) | {"dilation": dilation}
    return fields | channels | geometry | {"bias": dice.chance(0.2)}


def conv(dice: Dice) -> Conv:
    return Conv(**convolution(dice))


def convtranspose(dice: Dice) -> ConvTranspose:
    fields = convolution(dice)
    below = map(max, fields["stride"], fields["dilation"])
    outpad = tuple(dice.upto(limit - 1, least=0) * dice.chance(0.5) for limit in below)
    return ConvTranspose(**fields, outpad=outpad)


def pool(dice: Dice) -> Pool:
    fields = spatial(dice)
    geometry = window(dice, len(fields["size"]), lambda taps: taps - 1)
    return Pool(mode=dice.pick(Pool.modes), c=dice.size(129), **fields, **geometry)


def bnorm(dice: Dice) -> BNorm:
    eps = dice.pick((BNorm.eps, BNorm.eps, 0.001, 0.1, 1e-8))
    return BNorm(
        mode=dice.pick(("train", *BNorm.modes)), c=dice.size(257), eps=eps, **spatial(dice)
    )


def rnn(dice: Dice) -> Rnn:
    mode, h = dice.pick(("lstm", *Rnn.modes)), dice.size(129)
    return Rnn(
        mode=mode,
        n=dice.size(33),
        t=dice.size(17),
        c=dice.size(65),
        h=h,
        layers=dice.pick((1, 1, 2, 3)),
        bidir=dice.chance(0.3),
        proj=dice.size(h) if mode == "lstm" and dice.chance(0.25) else 0,
        nobias=dice.chance(0.15),
        ragged=dice.chance(0.3),
        dtype=dice.pick(TYPES),
    )


OPS: Sequence[Callable[[Dice], Case]] = (*[conv] * 5, *[convtranspose] * 2, pool, bnorm, rnn)
