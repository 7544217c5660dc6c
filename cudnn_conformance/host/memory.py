"""How much memory the host allows, and how much of it a process has to itself."""

import os
import resource
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_of_all() -> int:
    """What is allowed and not what is free, so that two runs on one host test the same cases."""
    texts = (file.read_text().strip() for file in map(Path, CONTAINER_LIMITS) if file.exists())
    limits = (int(text) for text in texts if text.isdecimal())
    return min([resource.getpagesize() * os.sysconf("SC_PHYS_PAGES"), *limits])


def host_memory() -> int:
    """For one process."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min([memory_of_all(), *(limit for limit in limits if limit != resource.RLIM_INFINITY)])


class Resident(NamedTuple):
    whole: int = 0
    private: int = 0  # without the libraries' files, which all processes share


def resident_bytes(pid: int) -> Resident:
    with suppress(OSError):  # it has died, and its test says so
        _, whole, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        return Resident(whole * resource.getpagesize(), (whole - shared) * resource.getpagesize())
    return Resident()
