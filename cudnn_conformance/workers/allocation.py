"""Whether the memory that is free explains an allocation error."""

import ctypes
import math
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FAILED = re.compile(
    r"out.of.memory|MemoryError|RESOURCE_?EXHAUSTED|ALLOC(ATION)?_FAILED|MemoryAllocation", re.I
)
ON_THE_HOST = re.compile(r"HOST_ALLOCATION_FAILED|^MemoryError")
ASKED = re.compile(r"allocat\w* (?:request for )?(\d[\d,]*\.?\d*) ?(?:bytes|([KMGTP]?)i?B)\b", re.I)
# What a library may take unasked: kernels that it loads, and an allocator's rounding.
SLACK_BYTES = 2**29
# An error that names no size may have asked for so many times the case's tensors.
COPIES = 4
# A size past these is garbage, and so no excuse for the error that names it.
MOST_COPIES, MOST_WORKSPACE = 64, 2**33


def free_on_the_host() -> int:
    available = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    free, (limit, _) = int(available[0]) * 1024, resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    return free if limit == resource.RLIM_INFINITY else min(free, limit - mapped)


@contextmanager
def in_the_primary_context() -> Iterator[ctypes.CDLL]:
    """The one that every framework uses. Without it, the driver's calls fail and say so."""
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    is_pushed = cuda.cuCtxPushCurrent_v2(context) == 0
    yield cuda
    if is_pushed:
        cuda.cuCtxPopCurrent_v2(ctypes.byref(context))


def free_on_the_gpu() -> int | None:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    with in_the_primary_context() as cuda:
        return None if cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) else free.value


def bytes_asked(message: str) -> int | None:
    if match := ASKED.search(message):
        power = " KMGTP".index((match[2] or " ").upper())
        return round(float(match[1].replace(",", "")) * 1024**power)
    return None


class Gauge:
    """Also measures as a request begins: other processes may free theirs just after an error."""

    def __init__(self, on_gpu: bool, case_bytes: int, any_size: bool = False) -> None:
        """`any_size` is for a sweep, where an engine may want a workspace out of all proportion."""
        self.on_gpu, self.case_bytes = on_gpu, case_bytes
        self.most = math.inf if any_size else MOST_COPIES * case_bytes + MOST_WORKSPACE
        self.before = free_on_the_gpu() if on_gpu else None

    def why_unexplained(self, message: str) -> str | None:
        """None if so little is free that the allocation had to fail."""
        if (asked := bytes_asked(message) or COPIES * self.case_bytes) > self.most:
            return "So large a request is itself the fault: the case's tensors are far smaller."
        if self.on_gpu and not ON_THE_HOST.search(message):
            place, readings = "GPU", [self.before, free_on_the_gpu()]
        else:
            place, readings = "host", [free_on_the_host()]
        free = min((reading for reading in readings if reading is not None), default=None)
        if free is None:
            return f"The {place}'s free memory could not be measured."
        if free < asked + SLACK_BYTES:
            return None
        return f"A lack of memory does not explain this: the {place} had {free >> 20:,} MiB free."
