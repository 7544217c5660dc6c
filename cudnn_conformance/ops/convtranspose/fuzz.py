"""Random transposed convolutions."""

from ...cases.dice import Dice
from ..conv.case import Conv
from ..conv.fuzz import convolution_fields, quickly_solved
from .case import ConvTranspose


def random_convtranspose(dice: Dice) -> Conv:
    fields = convolution_fields(dice)
    below = map(max, fields["stride"], fields["dilation"])
    outpad = tuple(dice.upto(limit - 1, least=0) * dice.chance(0.5) for limit in below)
    return quickly_solved(ConvTranspose(**fields, outpad=outpad))
