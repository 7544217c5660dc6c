"""Random convolutions."""

import math
from typing import Any

from ...cases.base import check_size
from ...cases.dice import Dice, spatial, window
from .case import Conv

MAX_PRODUCTS = 2**26


def convolution_fields(dice: Dice) -> dict[str, Any]:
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


def random_conv(dice: Dice) -> Conv:
    return quickly_solved(Conv(**convolution_fields(dice)))


def quickly_solved(case: Conv) -> Conv:
    check_size("the set of products", math.prod(case.filter_shape) * case.positions, MAX_PRODUCTS)
    return case
