"""What an exception in a worker means."""

import ctypes
import re
import traceback
from pathlib import Path

from ..backends.common import Unsupported
from ..backends.direct import Trespass
from ..libcudnn.status import CudnnError, find_status
from ..results.records import Verdict
from .messages import BackendBug, Fault
from .stopwatch import NoStopwatch

MAX_MESSAGE_CHARACTERS = 4000
PACKAGE = Path(__file__).parents[1]
# Python's own complaints about a program. A kernel that fails does not raise these.
BUGS = (
    *(AssertionError, AttributeError, ImportError, LookupError),
    *(NameError, StopIteration, TypeError, ZeroDivisionError, ctypes.ArgumentError),
)
OUT_OF_MEMORY = re.compile(
    r"out of memory|MemoryError|RESOURCE_?EXHAUSTED|ALLOC(ATION)?_FAILED|MemoryAllocation", re.I
)


def fault_of(error: Exception, complaints: list[str], may_refuse: bool) -> Fault | BackendBug:
    message = describe(error)
    if isinstance(error, Unsupported) or (isinstance(error, CudnnError) and error.not_supported):
        return Fault(Verdict.UNSUPPORTED, str(error), find_status(message))
    if isinstance(error, NoStopwatch):
        return BackendBug(str(error))
    if isinstance(error, Trespass):
        return Fault(Verdict.MISMATCH, str(error))
    is_refusal = may_refuse and not raised_here(error)
    if isinstance(error, BUGS) and not find_status(message) and not is_refusal:
        return BackendBug("".join(traceback.format_exception(error)))
    out_of_memory = OUT_OF_MEMORY.search(message) is not None
    return Fault(Verdict.ERROR, message, complaints=complaints, out_of_memory=out_of_memory)


def raised_here(error: Exception) -> bool:
    return Path(traceback.extract_tb(error.__traceback__)[-1].filename).is_relative_to(PACKAGE)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()[:MAX_MESSAGE_CHARACTERS]
