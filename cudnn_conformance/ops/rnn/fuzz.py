"""Random RNNs."""

from ...cases.dice import LIKELY_TYPES, Dice
from .case import Rnn


def random_rnn(dice: Dice) -> Rnn:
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
        dtype=dice.pick(LIKELY_TYPES),
    )
