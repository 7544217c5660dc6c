"""This process's cuDNN, and the conventions of its calls."""

from collections import defaultdict
from collections.abc import Callable
from ctypes import c_void_p
from functools import cache, lru_cache
from typing import Any, TypeVar

import cupy

from ...cases import Case
from ...libcudnn import CudnnError, discovery
from ...libcudnn.binding import Cudnn, one_and_zero
from ...libcudnn.constants import MathType
from ...numerics import Kind
from ..common import KEPT_BYTES, Settings
from ..direct import Offence, Trespass

T = TypeVar("T")

started = {"settings": Settings("gpu")}


def start(settings: Settings) -> str:
    started["settings"] = settings
    cupy.cuda.Device().synchronize()
    _ = cudnn().handle
    return cupy.__version__


def tidy() -> int:
    if (allocator := cupy.get_default_memory_pool()).total_bytes() > KEPT_BYTES:
        allocator.free_all_blocks()
    return allocator.total_bytes()


def settings() -> Settings:
    return started["settings"]


@cache
def cudnn() -> Cudnn:
    return discovery.load()


def call(function: str, *arguments: Any) -> None:
    """Call a function that takes the handle first."""
    try:
        cudnn().call(function, cudnn().handle, *arguments)
    except CudnnError as error:
        ours = cupy.cuda.get_current_stream().ptr
        if error.not_supported and ours != handles_stream():
            # Left like that, every later call would race with the copies of its results.
            cupy.cuda.Device().synchronize()
            call("cudnnSetStream", ours)
            text = f"cuDNN refused {function}, and left the handle on a stream of its own"
            raise Trespass([Offence(Kind.BROKEN_PROMISE, None, text)], {}) from error
        raise


def handles_stream() -> int:
    return cudnn().output(c_void_p, "cudnnGetStream", cudnn().handle) or 0


def kept_for_each_handle(make: Callable[..., T], count: int) -> Callable[..., T]:
    """cuDNN does not promise that threads can share a plan."""
    caches: dict[int, Callable[..., T]] = defaultdict(lambda: lru_cache(count)(make))
    return lambda *arguments: caches[cudnn().handle](*arguments)


def two_or_more(axes: tuple[T, ...], neutral: T) -> tuple[T, ...]:
    """cuDNN has no 1-D ops: they run as 2-D ones of height 1."""
    return (neutral, *axes) if len(axes) == 1 else axes


def overwriting(case: Case) -> tuple[Any, Any]:
    return one_and_zero(case.dtype == "fp64")


def math_type(case: Case) -> MathType:
    if case.precision.is_half:
        return MathType.TENSOR_OP_MATH
    return MathType.FMA_MATH if case.dtype == "fp32" else MathType.DEFAULT_MATH
