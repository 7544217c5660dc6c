"""How long the GPU was busy with kernels, as CUPTI records it for any framework.

A framework can take longer to launch a kernel than the kernel takes, so the host's clock, or events
around the launch, would time Python.
"""

import ctypes
import struct
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from ..libcudnn.discovery import first_loaded
from .allocation import in_the_primary_context

CONCURRENT_KERNEL = 10
KERNEL_RECORD = struct.Struct("<I12xQQ")  # kind, start, end: the same in every release's record
BUFFER_BYTES = 2**20
SIZE, POINTER = ctypes.c_size_t, ctypes.c_void_p
WANTS_BUFFER = ctypes.CFUNCTYPE(None, *map(ctypes.POINTER, (POINTER, SIZE, SIZE)))
FILLED_BUFFER = ctypes.CFUNCTYPE(None, POINTER, ctypes.c_uint32, POINTER, SIZE, SIZE)

Stopwatch = Callable[[Callable[[], object]], float]


class NoStopwatch(Exception):
    pass


def on_the_host(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def busy_seconds(spans: Iterable[tuple[int, int]]) -> float:
    """Kernels of several streams can overlap, and that time counts once."""
    nanoseconds = reached = 0
    for start, end in sorted(spans):
        nanoseconds += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return nanoseconds / 1e9


class Cupti:
    def __init__(self, cuda_major: int) -> None:
        self.library = load(f"libcupti.so.{cuda_major}")
        self.lent: dict[int, ctypes.Array[ctypes.c_uint64]] = {}
        self.spans: list[tuple[int, int]] = []
        self.callbacks = (WANTS_BUFFER(self.lend), FILLED_BUFFER(self.take_back))
        self.call("cuptiActivityRegisterCallbacks", *self.callbacks)

    def call(self, function: str, *arguments: object) -> None:
        if code := getattr(self.library, function)(*arguments):
            raise NoStopwatch(f"{function} gave the error {code}; is a profiler attached?")

    def lend(self, address, size, most_records) -> None:  # type: ignore[no-untyped-def]
        buffer = (ctypes.c_uint64 * (BUFFER_BYTES // 8))()
        self.lent[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), BUFFER_BYTES, 0

    def take_back(self, _context: int, _stream: int, address: int, _size: int, used: int) -> None:
        record, arguments = POINTER(), (POINTER(address), SIZE(used))
        while self.library.cuptiActivityGetNextRecord(*arguments, ctypes.byref(record)) == 0:
            kind, start, end = KERNEL_RECORD.unpack(ctypes.string_at(record, KERNEL_RECORD.size))
            if kind == CONCURRENT_KERNEL:
                self.spans.append((start, end))
        del self.lent[address]

    def synchronize(self) -> None:
        with in_the_primary_context() as cuda:
            code = cuda.cuCtxSynchronize()
        if code:
            raise RuntimeError(f"CUDA error {code} in a kernel that was being timed")

    def seconds(self, work: Callable[[], object]) -> float:
        work()
        self.synchronize()
        self.call("cuptiActivityFlushAll", 1)
        spans, self.spans = self.spans, []
        return busy_seconds(spans)


cupti_for = cache(Cupti)


@contextmanager
def on_the_device(cuda_major: int) -> Iterator[Stopwatch]:
    cupti = cupti_for(cuda_major)
    cupti.synchronize()
    cupti.call("cuptiActivityEnable", CONCURRENT_KERNEL)
    try:
        yield cupti.seconds
    finally:
        cupti.call("cuptiActivityDisable", CONCURRENT_KERNEL)


def load(name: str) -> ctypes.CDLL:
    if library := first_loaded(name):
        return library
    in_wheels = (path for entry in sys.path for path in Path(entry).glob(f"nvidia/*/lib/{name}"))
    for path in (*in_wheels, name):
        with suppress(OSError):
            return ctypes.CDLL(str(path))
    raise NoStopwatch(f"timing needs {name}; pip installs it as nvidia-cuda-cupti (-cu12)")
