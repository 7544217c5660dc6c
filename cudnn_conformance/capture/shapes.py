"""From tensors as cuDNN or a framework prints them to a case."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

from ..cases import Case, CaseError, Conv, ConvTranspose
from ..cases.base import Padding, Shape
from ..cases.folding import judgeable

# Floats with TF32 forbidden, or not known to be allowed, are fp32.
TYPES = {"DOUBLE": "fp64", "FLOAT": "fp32", "HALF": "fp16", "BFLOAT16": "bf16"}


class Inexpressible(Exception):
    """Names work that no case id stands for."""


class Mismatch(Inexpressible):
    """Says which parts of a shape do not fit each other."""


class Described(NamedTuple):
    """A tensor, with its channels first. A filter may come without strides."""

    dtype: str  # cuDNN's name, without CUDNN_DATA_
    shape: Shape
    strides: Shape = ()

    @property
    def has_gaps(self) -> bool:
        extents = (n * stride for n, stride in zip(self.shape, self.strides, strict=False) if n > 1)
        return max(extents, default=0) > math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Without gaps or overlaps, in any order of its axes."""
        axes = sorted((step, n) for n, step in zip(self.shape, self.strides, strict=False) if n > 1)
        extents = [1, *(step * n for step, n in axes)]
        return len(self.strides) == len(self.shape) and [step for step, _ in axes] == extents[:-1]


def strides_in(minor_to_major: Sequence[int], shape: Shape) -> Shape:
    steps = accumulate((shape[axis] for axis in minor_to_major), mul, initial=1)
    return tuple(step for _, step in sorted(zip(minor_to_major, steps, strict=False)))


def laid_out(dtype: str, shape: Shape, channels_last: bool) -> Described:
    order = [1, *range(len(shape) - 1, 1, -1), 0] if channels_last else []
    return Described(dtype, shape, strides_in(order, shape))


def agree(what: str, *values: object) -> None:
    if others := [value for value in values if value != values[0]]:
        raise Mismatch(f"{what} is both {values[0]} and {others[0]}")


def type_of(what: str, *names: str) -> str:
    if odd := [name for name in names if name not in TYPES]:
        raise Inexpressible(f"{what} in {odd[0].lower()}")
    return TYPES[names[0]]


def layout_of(*tensors: Described) -> str:
    """With one channel or one position, a tensor lies the same either way, and the next decides."""
    strided = [tensor for tensor in tensors if len(tensor.strides) == len(tensor.shape) > 2]
    for _, (_, channels, *space), strides in strided:
        if channels > 1 and math.prod(space) > 1:
            return "nhwc" if strides[1] == 1 else "nchw"
    return "nhwc" if any(tensor.strides[-1] > 1 for tensor in strided) else "nchw"


def valid(kind: type[Case], **fields: Any) -> Case:
    try:
        return judgeable(kind(**fields))
    except CaseError as error:
        raise Inexpressible(f"a {kind.op} that no id allows: {error}") from None


def convolution(
    x: Described, w: Described, y: Described | None, stride: Shape, pad: Padding, dilation: Shape
) -> Case:
    dtype, rank = type_of("convolution", x.dtype, w.dtype), len(x.shape) - 2
    if rank < 1 or len(w.shape) != len(x.shape) or not w.shape[1] or x.shape[1] % w.shape[1]:
        raise Mismatch(f"a convolution of {[*x.shape]} by the filter {[*w.shape]}")
    if min(map(min, pad), default=0) < 0:
        raise Inexpressible("a convolution with negative padding")
    axes: dict[str, Sequence[Any]] = {"size": x.shape[2:], "kernel": w.shape[2:]}
    axes |= {"stride": stride, "pad": pad, "dilation": dilation}
    # Frameworks run a 1-D convolution as one of height 1.
    is_row = rank == 2 and (x.shape[2], w.shape[2], pad[0]) == (1, 1, (0, 0)) and x.shape[3] > 1
    case = valid(
        Conv,
        **{"n": x.shape[0], "c": x.shape[1], "k": w.shape[0], "groups": x.shape[1] // w.shape[1]},
        **{field: tuple(values[is_row:rank]) for field, values in axes.items()},
        dtype=dtype,
        layout=layout_of(x, *[y] if y else [], w),
    )
    n, k, *out = case.upstream_shapes["dy"]
    if y and y.shape != (n, k, *[1] * is_row, *out):
        raise Mismatch(f"{case} with an output of {[*y.shape]}")
    return case


def transposed(case: Conv) -> ConvTranspose:
    """The case that makes the same three calls, with the data gradient as its forward pass."""
    axes = zip(case.size, case.pad, case.span, case.stride, strict=True)
    outpad = tuple((size + sum(pad) - span) % stride for size, pad, span, stride in axes)
    fields: dict[str, Any] = {field: getattr(case, field) for field in case.words}
    fields |= {"c": case.k, "k": case.c, "size": case.out}
    return ConvTranspose(**fields, outpad=outpad)


@lru_cache(maxsize=2**14)
def with_tf32(case: Case, allowed: bool = True) -> Case:
    return replace(case, dtype="tf32") if allowed and case.dtype == "fp32" else case


def evenly(pad: Shape) -> Padding:
    return tuple(zip(pad, pad, strict=True))
