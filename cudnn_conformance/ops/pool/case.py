"""The words of a pooling, the rules that make one valid, and random ones."""

import math
from dataclasses import dataclass
from typing import Any

from ...cases import CaseError, Dice, Shape, WindowCase
from ...cases.base import word
from ...cases.dice import spatial, window
from ...cases.effort import PER_TAP

# A maximum must be unique in its window, and a half type has only so many values.
MAX_HALF_WINDOW = 2**14


@dataclass(frozen=True, kw_only=True)
class Pool(WindowCase):
    op = "pool"
    modes = ("max", "avg", "avgpad")
    words = ("mode", "n", "c", "size", "kernel", "stride", "pad", "dtype", "layout")

    mode: str

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return {"x": (self.n, self.c, *self.size)}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n, self.c, *self.out)}

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("mode", "kernel", "stride", "pad")}

    @property
    def sum_lengths(self) -> dict[str, int]:
        axes = zip(self.kernel, self.stride, self.out, strict=True)
        overlapping = math.prod(min(math.ceil(taps / stride), out) for taps, stride, out in axes)
        return {"y": math.prod(self.kernel), "dx": overlapping}

    @property
    def products(self) -> int:
        taps = self.n * self.c * math.prod((*self.out, *self.kernel))
        return max(super().products, PER_TAP * taps)

    def periods_together(self, axis: int) -> int:
        """Or the values in a maximum's window could tie."""
        taps = self.kernel[axis]
        return taps // math.gcd(taps, self.stride[axis]) if self.mode == "max" else 1

    def validate(self) -> None:
        super().validate()
        pad, kernel = word("pad", self.pad), word("kernel", self.kernel)
        if any(max(pad) >= taps for pad, taps in zip(self.pad, self.kernel, strict=True)):
            raise CaseError(f"'{pad}' must be below '{kernel}', or a window holds only padding")
        taps = math.prod(self.kernel)
        if self.mode == "max" and self.precision.is_half and taps > MAX_HALF_WINDOW:
            raise CaseError(
                f"'{kernel}' has {taps:,} taps; the limit for a maximum in {self.dtype} "
                f"is {MAX_HALF_WINDOW:,}"
            )


def random_pool(dice: Dice) -> Pool:
    fields = spatial(dice)
    geometry = window(dice, len(fields["size"]), lambda taps: taps - 1)
    return Pool(mode=dice.pick(Pool.modes), c=dice.size(129), **fields, **geometry)
