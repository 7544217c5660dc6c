"""The words of a convolution, the rules that make one valid, and random ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ...cases import FLOAT32, PRECISIONS, CaseError, Dice, Float, Padding, Shape, WindowCase
from ...cases.base import check_size
from ...cases.dice import spatial, window
from ...cases.effort import PER_TAP
from ...cases.simpler import smaller

MAX_FUZZED_PRODUCTS = 2**26
MANY_GROUPS = 2**13


@dataclass(frozen=True, kw_only=True)
class Conv(WindowCase):
    op = "conv"
    convolves = True
    types = tuple(PRECISIONS)
    like_y = ("y", "dy", "z")
    derived = ("rank", "uneven_padding", "c_per_group", "k_per_group", "positions", "outputs")
    words: ClassVar[tuple[str, ...]] = (
        *("n", "c", "k", "size", "kernel", "stride", "pad", "dilation"),
        *("groups", "bias", "residual", "relu", "dtype", "layout"),
    )

    k: int
    dilation: Shape = ()
    groups: int = 1
    bias: bool = False
    residual: bool = False
    relu: bool = False

    @property
    def is_integer(self) -> bool:
        return self.dtype == "int8"

    @property
    def is_fused(self) -> bool:
        """Whether only one graph with all of it counts. Frameworks may add a lone bias apart."""
        return self.residual or self.relu or (self.bias and self.is_integer)

    @property
    def operations(self) -> dict[str, str]:
        """What cuDNN calls each pass."""
        return {"fwd": "fused"} if self.is_fused else {name: name for name in self.passes}

    @property
    def fusible(self) -> bool:
        return self.bias or self.is_fused

    @property
    def is_slow_on_some_engines(self) -> bool:
        return self.groups > MANY_GROUPS

    @property
    def span(self) -> Shape:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def filter_shape(self) -> Shape:
        return (self.k, self.c_per_group, *self.kernel)

    @property
    def c_per_group(self) -> int:
        return self.c // self.groups

    @property
    def k_per_group(self) -> int:
        return self.k // self.groups

    @property
    def positions(self) -> int:
        """Those of the kernel, in the whole batch."""
        return self.n * math.prod(self.space_and_positions[1])

    @property
    def outputs(self) -> int:
        """Of one sample and one channel."""
        return math.prod(self.out)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        bias = {"b": (self.k,)} if self.bias else {}
        residual = {"z": self.output_shape} if self.residual else {}
        return {"x": (self.n, self.c, *self.size), "w": self.filter_shape, **bias, **residual}

    @property
    def output_shape(self) -> Shape:
        return (self.n, self.k, *self.out)

    @property
    def elements(self) -> dict[str, int]:
        output = {} if self.gradient_passes else {"y": math.prod(self.output_shape)}
        return super().elements | output

    def storage(self, tensor: str) -> Float:
        return FLOAT32 if tensor == "b" and self.is_integer else super().storage(tensor)

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": self.output_shape} if self.gradient_passes else {}

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        if self.is_fused or self.is_integer:  # cuDNN has only their forward pass
            return {}
        return {"dgrad": ("x",), "wgrad": ("w", "b") if self.bias else ("w",)}

    def passes_of(self, operation: str | None) -> tuple[str, ...]:
        if operation == "fused":
            return ("fwd",)
        return tuple(name for name, own in self.operations.items() if operation in (own, None))

    @property
    def parameters(self) -> dict[str, Any]:
        window = {name: getattr(self, name) for name in ("stride", "pad", "dilation", "groups")}
        lowest, highest = (-128, 127) if self.is_integer else (-math.inf, math.inf)
        clips = self.relu or self.is_integer
        return window | ({"limits": (0 if self.relu else lowest, highest)} if clips else {})

    @property
    def space_and_positions(self) -> tuple[Shape, Shape]:
        """The space that the kernel slides over, and the positions that it takes there."""
        return self.size, self.out

    @property
    def window_pad(self) -> Padding:
        """Of the space that the kernel slides over."""
        return self.pad

    @property
    def uneven_padding(self) -> bool:
        """Whether padding after an axis as much as before it would give another size."""
        axes = zip(*self.space_and_positions, self.span, self.stride, self.pad, strict=True)
        return any((i + 2 * p[0] - span) // s + 1 != o for i, o, span, s, p in axes)

    @property
    def sum_lengths(self) -> dict[str, int]:
        """The most terms that an element of each result adds up."""
        taps = math.prod(self.kernel)
        forward = {"y": self.c_per_group * taps + self.bias + self.residual}
        backward = {
            "dx": self.k_per_group * taps,
            "dw": self.positions,
            "db": self.n * math.prod(self.out),
        }
        return forward | backward if self.gradient_passes else forward

    @property
    def products(self) -> int:
        unfolded = self.positions * self.windowed_shape[1] * math.prod(self.kernel)
        multiplied = self.positions * math.prod(self.filter_shape)
        return max(super().products, PER_TAP * unfolded, multiplied)

    def simpler_together(self) -> Iterator[dict[str, Any]]:
        c, k, groups = self.c_per_group, self.k_per_group, self.groups
        yield from ({"groups": g, "c": c * g, "k": k * g} for g in smaller(groups, 1))
        yield from ({"c": fewer * groups} for fewer in smaller(c, 1))
        yield from ({"k": fewer * groups} for fewer in smaller(k, 1))
        yield from super().simpler_together()

    def validate(self) -> None:
        self.check_groups()
        super().validate()

    def check_groups(self) -> None:
        for field, channels in (("c", self.c), ("k", self.k)):
            if channels % self.groups:
                raise CaseError(f"'{field}{channels}' is not divisible by 'groups{self.groups}'")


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
    fields = convolution_fields(dice)
    if dice.chance(0.25):
        fields |= {word: dice.chance(0.6) for word in ("bias", "residual", "relu")}
    if dice.chance(0.06):  # most of its engines want channels in fours
        fours = {word: 4 * fields[word] for word in ("c", "k") if dice.chance(0.8)}
        fields |= fours | {"dtype": "int8"}
    return quickly_solved(Conv(**fields))


def quickly_solved(case: Conv) -> Conv:
    products = math.prod(case.filter_shape) * case.positions
    check_size("the set of products", products, MAX_FUZZED_PRODUCTS)
    return case
