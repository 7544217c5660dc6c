"""As much of CuPy as the backend uses, on host memory. It brings the stand-in for cuDNN along."""

import ctypes
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cudnn_conformance.libcudnn import discovery
from tests.standins import raw_cudnn
from tests.standins.backend import PATH
from tests.standins.streams import Stream, current, enqueue, synchronize

__version__ = "0.0"
ALIGNMENT = 512
FREE_BYTES = 3 * 2**29

library = raw_cudnn.Bound()
discovery.load = discovery.loaded = lambda: library
discovery.path_of = lambda cudnn: PATH


class Pointer:
    def __init__(self, ptr, owner):
        self.ptr, self.owner = ptr, owner

    def __add__(self, offset):
        return Pointer(self.ptr + offset, self.owner)

    def memset(self, byte, size):
        ctypes.memset(self.ptr, byte, size)

    def memset_async(self, byte, size):
        enqueue(partial(self.memset, byte, size))

    def copy_from_host(self, address, size):
        ctypes.memmove(self.ptr, address, size)

    def copy_to_host(self, address, size):
        ctypes.memmove(address, self.ptr, size)


class OutOfMemoryError(MemoryError):
    pass


def alloc(size):
    if size > FREE_BYTES:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    roomy = np.empty(size + ALIGNMENT, np.uint8)
    return Pointer(roomy.ctypes.data + -roomy.ctypes.data % ALIGNMENT, roomy)


class Event:
    def record(self):
        self.time = library.milliseconds

    synchronize = staticmethod(synchronize)


def get_default_memory_pool():
    return SimpleNamespace(total_bytes=lambda: 0)


cuda = SimpleNamespace(
    alloc=alloc,
    alloc_pinned_memory=alloc,
    PinnedMemoryPointer=Pointer,
    Device=Event,
    Event=Event,
    Stream=Stream,
    get_current_stream=current,
    get_elapsed_time=lambda began, ended: ended.time - began.time,
    runtime=SimpleNamespace(memGetInfo=lambda: (FREE_BYTES, 2**33)),
    memory=sys.modules[__name__],
)
asnumpy = np.array


def ndarray(shape, dtype, pointer, strides):
    return np.ndarray(shape, dtype, pointer.owner, pointer.ptr - pointer.owner.ctypes.data, strides)


def __getattr__(name):
    return getattr(np, name)


if Path(sys.argv[0]).name == "repro.py":
    raw_cudnn.install(sys.modules[__name__])
