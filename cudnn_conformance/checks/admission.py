"""Whether this machine can judge a case at all. It is estimated, so the answer comes at once."""

from ..cases import Case
from ..cases.base import MAX_HOST_ELEMENTS
from ..cases.effort import PRODUCTS_PER_SECOND
from ..host.gpus import Gpu
from ..host.memory import host_memory
from ..numerics import BEYOND_THE_HOST
from ..ops import effort

FIRST_WITH_BF16 = 8.0  # before it, a framework emulates the type or fails


def why_not_here(case: Case, gpu: Gpu | None, timeout: float) -> str | None:
    return beyond_the_device(case, gpu) or beyond_the_host(case, timeout)


def beyond_the_device(case: Case, gpu: Gpu | None) -> str | None:
    if gpu and case.dtype == "bf16" and float(gpu.capability) < FIRST_WITH_BF16:
        return "this GPU has no bf16"
    if gpu and (needed := case.least_bytes) > gpu.memory_bytes:
        return f"the tensors take {in_gib(needed)}, and the card has {in_gib(gpu.memory_bytes)}"
    if not gpu and case.largest_tensor > MAX_HOST_ELEMENTS:
        limit = f"past {MAX_HOST_ELEMENTS:,} it takes a GPU"
        return f"a tensor has {case.largest_tensor:,} elements, and {limit}"
    return None


def beyond_the_host(case: Case, timeout: float) -> str | None:
    cost = effort(case)
    if (needed := cost.host_bytes) > (limit := host_memory()):
        why = f"judging it takes about {in_gib(needed)}, and this host allows {in_gib(limit)}"
    elif (seconds := cost.products / PRODUCTS_PER_SECOND) > timeout:
        why = f"its reference takes about {seconds:,.0f} s, and --case-timeout is {timeout:g}"
    else:
        return None
    return f"{BEYOND_THE_HOST}: {why}"


def in_gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
