"""What the files of the ops state, and what they share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...cases import Case, CaseError
from ...numerics import Allowance, Fill

Named = dict[str, Tensor]
Arguments = SimpleNamespace  # of a call, by the names in its schema

TYPES = {
    torch.float64: "fp64",
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
}
PART = 2**23  # the elements of a float64 tensor in one step of a recomputation


class Piece(NamedTuple):
    """A part of one result, as it should be."""

    name: str
    place: tuple[slice, ...]
    right: Tensor
    bound: Tensor
    may_overflow: Tensor | bool = False  # on the way, although the right value is small enough


Recompute = Callable[[Any, Named, Collection[str], Allowance], Iterator[Piece]]


@dataclass(frozen=True)
class Reading:
    """A call in the terms of a case."""

    case: Case
    inputs: Named  # those that it has. The others of the case count as zeros
    results: Callable[[Sequence[Any]], dict[str, Tensor | None]]  # from what the kernel returned
    recompute: Recompute | None = None  # on the device; or else by the reference, on the host
    is_random: bool = False  # so another call would take the program's random numbers
    judges_values: bool = True  # or only whether they are finite
    # Results that it leaves in its arguments, from another call that it may make with others.
    left_behind: Callable[[Callable[..., Any]], Named] = lambda again: {}
    masks: Collection[str] = ()  # inputs in which -inf is an ordinary value


class Kernel(NamedTuple):
    device: str  # its dispatch key
    operator: str
    read: Callable[[Arguments], Reading | None]  # None if the call does not reach cuDNN
    checked: tuple[int, ...]  # the places of its results
    per_sample: tuple[str, ...] = ()  # arguments that can be cut to a part of the batch
    written: tuple[str, ...] = ()  # arguments that it changes
    may_be_repeated: bool = True


def by_place(*names: str) -> Callable[[Sequence[Any]], dict[str, Tensor | None]]:
    return lambda outputs: dict(zip(names, outputs, strict=False))


def type_of(tensor: Tensor, allows_tf32: bool = False) -> str:
    if tensor.dtype not in TYPES:
        raise CaseError(f"no id has the type {tensor.dtype}")
    name = TYPES[tensor.dtype]
    return "tf32" if name == "fp32" and allows_tf32 and tensor.is_cuda else name


def may_use_tf32(op: str) -> bool:
    return getattr(torch.backends.cudnn, op).fp32_precision == "tf32"


def layout_of(*tensors: Tensor) -> str:
    is_last = (t.ndim > 2 and t.stride(1) == 1 != t.stride(-1) and t.shape[1] > 1 for t in tensors)
    return "nhwc" if any(is_last) else "nchw"


def present(**tensors: Tensor | None) -> Named:
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


def parts(count: int, elements_of_each: int) -> Iterator[slice]:
    step = max(PART // elements_of_each, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def solved(**keys: Named) -> Any:
    """Stands in for a `Problem`, on the device."""
    return SimpleNamespace(fill=Fill.GIVEN, **keys)
