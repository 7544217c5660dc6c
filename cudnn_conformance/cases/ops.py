"""The case type of each op, with the rules that make one valid."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from .base import Case, CaseError, Padding, Shape, SpatialCase, check_size, word
from .precision import Float

# A maximum must be unique in its window, and a half type has only so many values.
MAX_HALF_WINDOW = 2**14
MAX_RNN_LAYERS = 64
MAX_RNN_STEPS = 2**20
MAX_RNN_GATES = 2**30


@dataclass(frozen=True, kw_only=True)
class WindowCase(SpatialCase):
    kernel: Shape
    stride: Shape = ()
    pad: Padding = ()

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
    def sizes(self) -> dict[str, int]:
        n, channels, *space = self.windowed_shape
        padded = math.prod(size + sum(pad) for size, pad in zip(space, self.pad, strict=True))
        added = n * channels * (padded - math.prod(space))
        return {f"the padding '{word('pad', self.pad)}'": added} | super().sizes


@dataclass(frozen=True, kw_only=True)
class Conv(WindowCase):
    op = "conv"
    convolves = True
    words: ClassVar[tuple[str, ...]] = (
        *("n", "c", "k", "size", "kernel", "stride", "pad", "dilation"),
        *("groups", "bias", "dtype", "layout"),
    )

    # What cuDNN calls each pass.
    operations: ClassVar[dict[str, str]] = {"fwd": "fwd", "dgrad": "dgrad", "wgrad": "wgrad"}

    k: int
    dilation: Shape = ()
    groups: int = 1
    bias: bool = False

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
    def input_shapes(self) -> dict[str, Shape]:
        bias = {"b": (self.k,)} if self.bias else {}
        return {"x": (self.n, self.c, *self.size), "w": self.filter_shape, **bias}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n, self.k, *self.out)}

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {"dgrad": ("x",), "wgrad": ("w", "b") if self.bias else ("w",)}

    def passes_of(self, operation: str | None) -> tuple[str, ...]:
        return tuple(name for name, own in self.operations.items() if operation in (own, None))

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("stride", "pad", "dilation", "groups")}

    @property
    def space_and_positions(self) -> tuple[Shape, Shape]:
        """The space that the kernel slides over, and the positions that it takes there."""
        return self.size, self.out

    @property
    def uneven_padding(self) -> bool:
        """Whether padding after an axis as much as before it would give another size."""
        axes = zip(*self.space_and_positions, self.span, self.stride, self.pad, strict=True)
        return any((i + 2 * p[0] - span) // s + 1 != o for i, o, span, s, p in axes)

    @property
    def sum_lengths(self) -> dict[str, int]:
        """The most terms that an element of each result adds up."""
        taps = math.prod(self.kernel)
        return {
            "y": self.c_per_group * taps + self.bias,
            "dx": self.k_per_group * taps,
            "dw": self.positions,
            "db": self.n * math.prod(self.out),
        }

    def validate(self) -> None:
        self.check_groups()
        super().validate()

    def check_groups(self) -> None:
        for field, channels in (("c", self.c), ("k", self.k)):
            if channels % self.groups:
                raise CaseError(f"'{field}{channels}' is not divisible by 'groups{self.groups}'")


@dataclass(frozen=True, kw_only=True)
class ConvTranspose(Conv):
    op = "convtranspose"
    words: ClassVar[tuple[str, ...]] = (
        *("n", "c", "k", "size", "kernel", "stride", "pad", "outpad", "dilation"),
        *("groups", "bias", "dtype", "layout"),
    )

    operations: ClassVar[dict[str, str]] = {"fwd": "dgrad", "dgrad": "fwd", "wgrad": "wgrad"}

    outpad: Shape = ()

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
        return self.upstream_shapes["dy"]

    def validate(self) -> None:
        self.check_groups()
        for extra, stride, dilation in zip(self.outpad, self.stride, self.dilation, strict=True):
            if extra >= max(stride, dilation):
                raise CaseError(
                    f"'{word('outpad', self.outpad)}' must be below the stride or the dilation"
                )
        if min(self.out) < 1:
            raise CaseError(f"the output is empty: '{word('pad', self.pad)}' crops all of it")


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


@dataclass(frozen=True, kw_only=True)
class BNorm(SpatialCase):
    op = "bnorm"
    modes = ("train", "infer")
    words = ("mode", "n", "c", "size", "eps", "dtype", "layout")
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


@dataclass(frozen=True, kw_only=True)
class Rnn(Case):
    """A sweep is one direction of one layer, numbered `layer * directions + direction`."""

    op = "rnn"
    modes = ("lstm", "gru", "tanh", "relu")
    words = ("mode", "n", "t", "c", "h", "layers", "bidir", "proj", "nobias", "ragged", "dtype")
    has_cudnns_weights: ClassVar[bool] = True  # by their names and their axes

    mode: str
    n: int
    t: int
    c: int
    h: int
    layers: int = 1
    bidir: bool = False
    proj: int = 0
    nobias: bool = False
    ragged: bool = False

    @property
    def directions(self) -> int:
        return 2 if self.bidir else 1

    @property
    def sweeps(self) -> int:
        return self.layers * self.directions

    @property
    def gates(self) -> int:
        return {"lstm": 4, "gru": 3}.get(self.mode, 1)

    @property
    def state_size(self) -> int:
        return self.proj or self.h

    @property
    def gate_values(self) -> int:
        """Over all steps."""
        return self.t * self.sweeps * self.n * self.gates * self.h

    @property
    def lengths(self) -> tuple[int, ...]:
        """Ragged lengths run evenly from t down to 1, interleaved so that they are not sorted."""
        if not self.ragged:
            return (self.t,) * self.n
        falling = [self.t - i * (self.t - 1) // max(self.n - 1, 1) for i in range(self.n)]
        return (*falling[1::2], *falling[::2])

    @property
    def weight_shapes(self) -> dict[str, Shape]:
        """Sweep by sweep, in the order that PyTorch keeps them too."""
        rows = self.gates * self.h
        shapes: dict[str, Shape] = {}
        for sweep in range(self.sweeps):
            inputs = self.c if sweep < self.directions else self.directions * self.state_size
            shapes |= {f"w_ih_{sweep}": (rows, inputs), f"w_hh_{sweep}": (rows, self.state_size)}
            if not self.nobias:
                shapes |= {f"b_ih_{sweep}": (rows,), f"b_hh_{sweep}": (rows,)}
            if self.proj:
                shapes[f"w_hr_{sweep}"] = (self.proj, self.h)
        return shapes

    def state_shapes(self, hidden: str, cell: str) -> dict[str, Shape]:
        cell_state = {cell: (self.sweeps, self.n, self.h)} if self.mode == "lstm" else {}
        return {hidden: (self.sweeps, self.n, self.state_size), **cell_state}

    @property
    def input_shapes(self) -> dict[str, Shape]:
        x = (self.t, self.n, self.c)
        return {"x": x, **self.state_shapes("h0", "c0"), **self.weight_shapes}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        y = (self.t, self.n, self.directions * self.state_size)
        return {"dy": y, **self.state_shapes("dhn", "dcn")}

    @property
    def parameters(self) -> dict[str, Any]:
        return {"mode": self.mode, "directions": self.directions, "lengths": self.lengths}

    def validate(self) -> None:
        if self.proj and self.mode != "lstm":
            raise CaseError(f"'proj{self.proj}' needs 'lstm'; '{self.mode}' has no projection")
        if self.proj >= self.h:
            raise CaseError(f"'proj{self.proj}' must be below 'h{self.h}'")
        if self.layers > MAX_RNN_LAYERS:
            raise CaseError(f"'layers{self.layers}' is past the limit of {MAX_RNN_LAYERS}")
        if (steps := self.t * self.sweeps) > MAX_RNN_STEPS:
            raise CaseError(
                f"'t{self.t}' makes {steps:,} steps in all; the limit is {MAX_RNN_STEPS:,}"
            )
        check_size("the set of all steps' gates", self.gate_values, MAX_RNN_GATES)
        check_size("the set of weights", sum(map(math.prod, self.weight_shapes.values())))


CASE_TYPES: dict[str, type[Case]] = {
    kind.op: kind for kind in (Conv, ConvTranspose, Pool, BNorm, Rnn)
}
