"""cuDNN's status codes, and finding one in the text of an error."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

PREFIX = "CUDNN_STATUS_"
BEFORE_9 = {
    1: "NOT_INITIALIZED",
    2: "ALLOC_FAILED",
    3: "BAD_PARAM",
    4: "INTERNAL_ERROR",
    8: "EXECUTION_FAILED",
    9: "NOT_SUPPORTED",
}


class Status(IntEnum):
    """CUDNN_STATUS_"""

    SUCCESS = 0
    NOT_INITIALIZED = 1001
    SUBLIBRARY_VERSION_MISMATCH = 1002
    SERIALIZATION_VERSION_MISMATCH = 1003
    DEPRECATED = 1004
    LICENSE_ERROR = 1005
    RUNTIME_IN_PROGRESS = 1006
    RUNTIME_FP_OVERFLOW = 1007
    SUBLIBRARY_LOADING_FAILED = 1008
    BAD_PARAM = 2000
    BAD_PARAM_NULL_POINTER = 2002
    BAD_PARAM_MISALIGNED_POINTER = 2003
    BAD_PARAM_NOT_FINALIZED = 2004
    BAD_PARAM_OUT_OF_BOUND = 2005
    BAD_PARAM_SIZE_INSUFFICIENT = 2006
    BAD_PARAM_STREAM_MISMATCH = 2007
    BAD_PARAM_SHAPE_MISMATCH = 2008
    BAD_PARAM_DUPLICATED_ENTRIES = 2009
    BAD_PARAM_ATTRIBUTE_TYPE = 2010
    BAD_PARAM_CUDA_GRAPH_MISMATCH = 2011
    BAD_PARAM_DESCRIPTOR_TYPE = 2012
    NOT_SUPPORTED = 3000
    NOT_SUPPORTED_GRAPH_PATTERN = 3001
    NOT_SUPPORTED_SHAPE = 3002
    NOT_SUPPORTED_DATA_TYPE = 3003
    NOT_SUPPORTED_LAYOUT = 3004
    NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER = 3005
    NOT_SUPPORTED_INCOMPATIBLE_CUDART = 3006
    NOT_SUPPORTED_ARCH_MISMATCH = 3007
    NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING = 3008
    NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE = 3009
    NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT = 3010
    NOT_SUPPORTED_PADDING = 3011
    NOT_SUPPORTED_BAD_LAUNCH_PARAM = 3012
    NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API = 3013
    NOT_SUPPORTED_INVALID_DYNAMIC_SHAPE = 3014
    INTERNAL_ERROR = 4000
    INTERNAL_ERROR_COMPILATION_FAILED = 4001
    INTERNAL_ERROR_UNEXPECTED_VALUE = 4002
    INTERNAL_ERROR_HOST_ALLOCATION_FAILED = 4003
    INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED = 4004
    INTERNAL_ERROR_BAD_LAUNCH_PARAM = 4005
    INTERNAL_ERROR_TEXTURE_CREATION_FAILED = 4006
    EXECUTION_FAILED = 5000
    EXECUTION_FAILED_CUDA_DRIVER = 5001
    EXECUTION_FAILED_CUBLAS = 5002
    EXECUTION_FAILED_CUDART = 5003
    EXECUTION_FAILED_CURAND = 5004


class CudnnError(RuntimeError):
    """A direct call that returned another status than success."""

    def __init__(self, function: str, code: int, reason: str) -> None:
        super().__init__(f"{function}: {status_name(code)}" + (f": {reason}" if reason else ""))
        self.code = code

    @property
    def not_supported(self) -> bool:
        return category(self.code) == Status.NOT_SUPPORTED


@contextmanager
def unless_not_supported() -> Iterator[None]:
    try:
        yield
    except CudnnError as error:
        if not error.not_supported:
            raise


def category(code: int) -> int:
    return code // 1000 * 1000


def status_name(code: int) -> str:
    """A detail that is newer than this table is named by its category."""
    names = {status.value: status.name for status in Status} | BEFORE_9
    return PREFIX + names.get(code, names.get(category(code), f"UNKNOWN_{code}"))


def find_status(text: str) -> str | None:
    """The first failing status that a message names, in words or as a number."""
    text = re.sub(r"Plan failed with a cudnnException.*", "", text)  # PyTorch went on to another
    if named := re.search(rf"{PREFIX}(?!SUCCESS)[A-Z_]*[A-Z]", text):
        return named[0]
    if numbered := re.search(rf"(?:cudnn status: |{PREFIX}SUCCESS\W+(?=\d+ vs))(\d+)", text):
        return status_name(int(numbered[1]))
    return None


def status_of(message: str, complaints: Sequence[str], stderr: str) -> str | None:
    """What the framework reported, with the detail that cuDNN's log adds to it."""
    logged = [status for line in complaints if (status := find_status(line))]
    printed = (status for line in reversed(stderr.splitlines()) if (status := find_status(line)))
    reported = find_status(message) or next(reversed(logged), None) or next(printed, None)
    return reported and max([reported, *(s for s in logged if s.startswith(reported))], key=len)
