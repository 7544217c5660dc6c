"""Which of Keras's own layers make a mask, hand one on or drop it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .criteria import Config, Mask

# The rest drop it. In Keras 3.16 that includes the recurrent layers and their wrappers.
KEEP_THE_FIRST = {
    *("Dense", "TernaryDense", "Identity", "Rescaling", "Normalization", "ActivityRegularization"),
    *("Activation", "ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax"),
    *("AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise"),
    *("SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"),
    *("BatchNormalization", "GroupNormalization", "LayerNormalization", "UnitNormalization"),
    *("AdditiveAttention", "Attention", "GroupedQueryAttention", "MultiHeadAttention"),
}
KEEP_IF_ALL_HAVE_ONE = {"Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract"}


@dataclass(frozen=True)
class Masked:
    """What is known of one tensor's mask."""

    mask: Mask = Mask.NONE
    source: str = ""

    @property
    def strength(self) -> int:
        return (Mask.NONE, Mask.POSSIBLE, Mask.PRESENT).index(self.mask)

    def in_doubt(self) -> "Masked":
        """After code that the file does not show."""
        return self if self.mask is Mask.NONE else replace(self, mask=Mask.POSSIBLE)


def strongest(masks: Sequence[Masked]) -> Masked:
    return max(masks, key=lambda masked: masked.strength, default=Masked())


def mask_after(kind: str, config: Config, name: str, inputs: Sequence[Masked]) -> Masked:
    if kind == "Masking" or config.get("mask_zero"):
        return Masked(Mask.PRESENT, name)
    if kind in KEEP_THE_FIRST:
        return inputs[0]
    if kind in KEEP_IF_ALL_HAVE_ONE:
        return min(inputs, key=lambda masked: masked.strength)
    if kind == "Concatenate":
        return strongest(inputs)
    return strongest(inputs).in_doubt() if kind == "Lambda" else Masked()
