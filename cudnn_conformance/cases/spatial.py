"""Cases on (batch, channel, *space) tensors, and those of them that slide a window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from .base import MAX_ELEMENTS, PER_AXIS_DEFAULTS, Case, CaseError, Padding, Shape, word
from .effort import PER_TURN


@dataclass(frozen=True, kw_only=True)
class SpatialCase(Case):
    """A case on (batch, channel, *space) tensors. One value of a per-axis field serves all axes."""

    most_elements = MAX_ELEMENTS
    derived: ClassVar[tuple[str, ...]] = ("rank",)
    like_y: ClassVar[tuple[str, ...]] = ("y", "dy")  # the tensors with the output's shape

    n: int
    c: int
    size: Shape
    layout: str

    def __post_init__(self) -> None:
        if not 1 <= self.rank <= 3:
            raise CaseError(f"'{word('size', self.size)}' has {self.rank} axes; cuDNN takes 1 to 3")
        for field in ("kernel", *PER_AXIS_DEFAULTS):
            if field in self.words:
                values = getattr(self, field) or (PER_AXIS_DEFAULTS[field],)
                if len(values) not in (1, self.rank):
                    raise CaseError(
                        f"'{word(field, values)}' has {len(values)} axes, "
                        f"but '{word('size', self.size)}' has {self.rank}"
                    )
                object.__setattr__(self, field, values * (self.rank // len(values)))
        super().__post_init__()

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def output_shape(self) -> Shape:
        return self.upstream_shapes["dy"]

    @property
    def channels_last(self) -> bool:
        return self.layout == "nhwc"

    def simpler_together(self) -> Iterator[dict[str, Any]]:
        """One axis less."""
        named = (field for field in ("size", "kernel", *PER_AXIS_DEFAULTS) if field in self.words)
        per_axis = {field: getattr(self, field) for field in named}
        for axis in range(self.rank if self.rank > 1 else 0):
            yield {field: (*v[:axis], *v[axis + 1 :]) for field, v in per_axis.items()}


@dataclass(frozen=True, kw_only=True)
class WindowCase(SpatialCase):
    kernel: Shape
    stride: Shape = ()
    pad: Padding = ()

    slides_over_output: ClassVar[bool] = False

    @property
    def span(self) -> Shape:
        """How far one window reaches on each axis."""
        return self.kernel

    @cached_property
    def out(self) -> Shape:
        axes = zip(self.size, self.span, self.stride, self.pad, strict=True)
        return tuple((size + sum(pad) - span) // stride + 1 for size, span, stride, pad in axes)

    def validate(self) -> None:
        for axis, (size, span, pad) in enumerate(zip(self.size, self.span, self.pad, strict=True)):
            if size + sum(pad) < span:
                raise CaseError(
                    f"the output is empty: '{word('kernel', self.kernel)}' spans {span} on axis "
                    f"{axis + 1}, where the padded input has {size + sum(pad)}"
                )

    @property
    def windowed_shape(self) -> Shape:
        """Of the tensor that the windows slide over, before it is padded."""
        return self.input_shapes["x"]

    @property
    def products(self) -> int:
        return max(super().products, PER_TURN * math.prod(self.kernel))

    def periods_together(self, axis: int) -> int:
        """When the case is folded, what repeats is a multiple of so many windows."""
        return 1

    @property
    def sizes(self) -> dict[str, int]:
        n, channels, *space = self.windowed_shape
        padded = math.prod(size + sum(pad) for size, pad in zip(space, self.pad, strict=True))
        added = n * channels * (padded - math.prod(space))
        return {f"the padding '{word('pad', self.pad)}'": added} | super().sizes
