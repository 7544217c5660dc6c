"""The words of a batch norm, the rules that make one valid, and random ones."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from ...cases import CaseError, Dice, Float, Shape, SpatialCase
from ...cases.dice import spatial


@dataclass(frozen=True, kw_only=True)
class BNorm(SpatialCase):
    op = "bnorm"
    modes = ("train", "infer")
    words = ("mode", "n", "c", "size", "eps", "dtype", "layout")
    derived = ("rank", "values_per_channel")
    momentum: ClassVar[float] = 0.1  # the batch's weight in the new running statistics

    mode: str
    eps: float = 0.00001

    @property
    def training(self) -> bool:
        return self.mode == "train"

    @property
    def values_per_channel(self) -> int:
        return self.n * math.prod(self.size)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        per_channel = dict.fromkeys(("scale", "bias", "running_mean", "running_var"), (self.c,))
        return {"x": (self.n, self.c, *self.size), **per_channel}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n, self.c, *self.size)}

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {"bwd": ("x", "scale", "bias")}

    @property
    def main_passes(self) -> tuple[str, ...]:
        # cuDNN has no backward pass for inference.
        return self.passes if self.training else ("fwd",)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"mode": self.mode, "eps": self.eps, "momentum": self.momentum}

    def storage(self, tensor: str) -> Float:
        is_activation = tensor in ("x", "y", "dx", "dy")
        return self.precision.storage if is_activation else self.precision.accumulator

    def validate(self) -> None:
        if self.training and self.values_per_channel == 1:
            raise CaseError("'train' needs more than one value per channel to estimate a variance")
        if not 1e-12 <= self.eps <= 1:
            raise CaseError(f"'eps{self.eps:g}' must lie between 0.000000000001 and 1")


def random_bnorm(dice: Dice) -> BNorm:
    eps = dice.pick((BNorm.eps, BNorm.eps, 0.001, 0.1, 1e-8))
    mode = dice.pick(("train", *BNorm.modes))
    return BNorm(mode=mode, c=dice.size(257), eps=eps, **spatial(dice))
