"""As much of CuPy as the backend uses, on host memory."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np

__version__ = "0.0"
ALIGNMENT = 512


class Pointer:
    def __init__(self, ptr):
        self.ptr = ptr

    def __add__(self, offset):
        return Pointer(self.ptr + offset)

    def memset(self, byte, size):
        ctypes.memset(self.ptr, byte, size)


class Bytes:
    def __init__(self, array):
        self.array, self.size, self.data = array, array.size, Pointer(array.ctypes.data)

    def __getitem__(self, index):
        return Bytes(self.array[index])

    def get(self):
        return self.array.copy()

    def set(self, values):
        self.array[:] = values


class OutOfMemoryError(MemoryError):
    pass


def empty(size, dtype):
    if size > 2**30:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    roomy = np.empty(size + ALIGNMENT, dtype)
    start = -roomy.ctypes.data % ALIGNMENT
    return Bytes(roomy[start : start + size])


class Event:
    now = 0.0  # the device's clock in milliseconds, which the stand-in for cuDNN advances

    def record(self):
        self.time = Event.now

    def synchronize(self):
        pass


def get_default_memory_pool():
    return SimpleNamespace(total_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=Event,
    Event=Event,
    get_elapsed_time=lambda began, ended: ended.time - began.time,
    memory=sys.modules[__name__],
)
