"""Random batch norms."""

from ...cases.dice import Dice, spatial
from .case import BNorm


def random_bnorm(dice: Dice) -> BNorm:
    eps = dice.pick((BNorm.eps, BNorm.eps, 0.001, 0.1, 1e-8))
    return BNorm(
        mode=dice.pick(("train", *BNorm.modes)), c=dice.size(257), eps=eps, **spatial(dice)
    )
