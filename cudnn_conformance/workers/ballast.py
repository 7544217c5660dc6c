"""Takes up a GPU's free memory. Runs in a worker, beside whichever framework."""

import ctypes

from .allocation import free_on_the_gpu

CHUNK = 2 * 2**20  # the driver's own granularity
held: list[ctypes.c_uint64] = []


def leave_free(headroom: int | None) -> int:
    """Hold all free memory but `headroom` bytes, or none of it. Returns how much is free now."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxPushCurrent_v2(context)
    while held:
        cuda.cuMemFree_v2(held.pop())

    def free_bytes() -> int:
        return free_on_the_gpu() or 0

    # All that is free may not be had in one piece.
    size = free_bytes()
    while headroom is not None and (size := min(size, free_bytes() - headroom)) >= CHUNK:
        address = ctypes.c_uint64()
        if cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0:
            held.append(address)
        else:
            size //= 2
    left = free_bytes()
    cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
    return left
