"""What workers and the doctor's inspections share as child processes."""

import ctypes
import os
import resource
import signal
from collections.abc import Mapping

from .launch import PACKAGE

PR_SET_PDEATHSIG = 1
EXIT_SECONDS = 10  # a process stuck in the driver outlasts SIGKILL


def die_with_the_parent() -> None:
    """And leave no core. Only the kernel can end a process that hangs in a driver call."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def with_this_package(variables: Mapping[str, str]) -> dict[str, str]:
    """An environment in which Python imports this project, installed or not."""
    search_path = filter(None, [variables.get("PYTHONPATH"), str(PACKAGE.parent)])
    return {**variables, "PYTHONPATH": os.pathsep.join(search_path)}


def killer_of(code: int) -> str | None:
    return {-s.value: s.name for s in signal.Signals}.get(code)


def how_it_ended(code: int) -> str:
    killer = killer_of(code)
    return f"was killed by {killer}" if killer else f"exited with status {code}"
