"""Takes up a GPU's free memory. Runs in a worker, beside whichever framework."""

import ctypes

from .allocation import free_on_the_gpu, in_the_primary_context

CHUNK = 2 * 2**20  # the driver's own granularity
held: list[ctypes.c_uint64] = []


def leave_free(headroom: int | None) -> int:
    """Hold all free memory but `headroom` bytes, or none of it. Returns how much is free now."""
    with in_the_primary_context() as cuda:
        while held:
            cuda.cuMemFree_v2(held.pop())
        # All that is free may not be had in one piece.
        size = free_bytes()
        while headroom is not None and (size := min(size, free_bytes() - headroom)) >= CHUNK:
            address = ctypes.c_uint64()
            if cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0:
                held.append(address)
            else:
                size //= 2
        return free_bytes()


def free_bytes() -> int:
    return free_on_the_gpu() or 0
