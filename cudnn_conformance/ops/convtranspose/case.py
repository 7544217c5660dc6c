"""The words of a transposed convolution, the rules that make one valid, and random ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ...cases import CaseError, Dice, Padding, Shape
from ...cases.base import word
from ...cases.precision import FLOAT_TYPES
from ..conv.case import Conv, convolution_fields, quickly_solved


@dataclass(frozen=True, kw_only=True)
class ConvTranspose(Conv):
    op = "convtranspose"
    slides_over_output = True
    types = FLOAT_TYPES
    words: ClassVar[tuple[str, ...]] = (
        *("n", "c", "k", "size", "kernel", "stride", "pad", "outpad", "dilation"),
        *("groups", "bias", "dtype", "layout"),
    )

    outpad: Shape = ()

    @property
    def operations(self) -> dict[str, str]:
        return {"fwd": "dgrad", "dgrad": "fwd", "wgrad": "wgrad"}

    @property
    def fusible(self) -> bool:
        return False

    @cached_property
    def out(self) -> Shape:
        axes = zip(self.size, self.stride, self.span, self.net_pad, strict=True)
        return tuple((size - 1) * stride + span - sum(pad) for size, stride, span, pad in axes)

    @property
    def net_pad(self) -> Padding:
        """The padding less the output padding, which can leave it negative."""
        axes = zip(self.pad, self.outpad, strict=True)
        return tuple((before, after - extra) for (before, after), extra in axes)

    @property
    def window_pad(self) -> Padding:
        """Output padding below the stride adds no window. More would, so it comes off the pad."""
        axes = zip(self.pad, self.outpad, self.stride, strict=True)
        return tuple((before, after - max(extra - s + 1, 0)) for (before, after), extra, s in axes)

    @property
    def filter_shape(self) -> Shape:
        return (self.c, self.k_per_group, *self.kernel)

    @property
    def parameters(self) -> dict[str, Any]:
        return super().parameters | {"outpad": self.outpad}

    @property
    def space_and_positions(self) -> tuple[Shape, Shape]:
        return self.out, self.size

    @property
    def windowed_shape(self) -> Shape:
        return self.output_shape

    def validate(self) -> None:
        self.check_groups()
        for extra, stride, dilation in zip(self.outpad, self.stride, self.dilation, strict=True):
            if extra >= max(stride, dilation):
                raise CaseError(
                    f"'{word('outpad', self.outpad)}' must be below the stride or the dilation"
                )
        if min(self.out) < 1:
            raise CaseError(f"the output is empty: '{word('pad', self.pad)}' crops all of it")


def transposed(case: Conv) -> ConvTranspose:
    """The case that makes the same three calls, with the data gradient as its forward pass."""
    axes = zip(case.size, case.pad, case.span, case.stride, strict=True)
    outpad = tuple((size + sum(pad) - span) % stride for size, pad, span, stride in axes)
    shared = (field for field in case.words if field in ConvTranspose.words)
    fields: dict[str, Any] = {field: getattr(case, field) for field in shared}
    fields |= {"c": case.k, "k": case.c, "size": case.out}
    return ConvTranspose(**fields, outpad=outpad)


def random_convtranspose(dice: Dice) -> Conv:
    fields = convolution_fields(dice)
    below = map(max, fields["stride"], fields["dilation"])
    outpad = tuple(dice.upto(limit - 1, least=0) * dice.chance(0.5) for limit in below)
    return quickly_solved(ConvTranspose(**fields, outpad=outpad))
