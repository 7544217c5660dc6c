"""Random poolings."""

from ...cases.dice import Dice, spatial, window
from .case import Pool


def random_pool(dice: Dice) -> Pool:
    fields = spatial(dice)
    geometry = window(dice, len(fields["size"]), lambda taps: taps - 1)
    return Pool(mode=dice.pick(Pool.modes), c=dice.size(129), **fields, **geometry)
