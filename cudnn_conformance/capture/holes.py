"""Freeing the disk under a log that is still being written.

Run as a script with pairs of a process id and its log's descriptor, it does so until they end.
"""

import ctypes
import os
import sys
import time
from pathlib import Path

PUNCH_A_HOLE = 0x01 | 0x02  # FALLOC_FL_KEEP_SIZE and FALLOC_FL_PUNCH_HOLE

libc = ctypes.CDLL(None, use_errno=True)
libc.fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


def free_up_to(descriptor: int, end: int) -> None:
    """cuDNN goes on writing at its own offset, so the file cannot be made shorter."""
    if libc.fallocate(descriptor, PUNCH_A_HOLE, 0, max(end, 1)):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))


def is_running(process: str) -> bool:
    return Path("/proc", process, "exe").exists()


if __name__ == "__main__":
    while any(map(is_running, sys.argv[1::2])):
        for descriptor in map(int, sys.argv[2::2]):
            free_up_to(descriptor, os.fstat(descriptor).st_size)
        time.sleep(0.2)
