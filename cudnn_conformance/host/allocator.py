"""Keeping freed arrays in the process. Each new one would cost a page fault every 4 KiB."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_REUSED_BYTES = 2**28, 2**25


def reuse_freed_memory() -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
    libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
