"""The cuDNN in this process, whatever its version and whether or not the framework accepts it."""

from collections.abc import Iterator
from typing import Any

from ..libcudnn.binding import version_text
from ..libcudnn.discovery import CHECKED, file_of, file_that_answers, first_loaded, mapped_files
from .inspectors import cuda_text

SONAMES = ("libcudnn.so.9", "libcudnn.so.8", "libcudnn.so.7")


def describe_library() -> Iterator[dict[str, Any]]:
    """In pieces, since any call aborts the process if its sub-library does not load."""
    if library := first_loaded(*SONAMES):
        yield {"cudnn_path": file_of(library), "mapped": mapped_files()}
        number = library.cudnnGetVersion()
        yield {
            "cudnn_version": any_version_text(number),
            "cudnn_cuda": cuda_text(library.cudnnGetCudartVersion()),
            "cudnn_path": file_that_answers(library, number),
            "mapped": mapped_files(),
        }


def check_sub_libraries() -> Iterator[dict[str, Any]]:
    if library := first_loaded(SONAMES[0]):
        statuses = {}
        for name in CHECKED:
            statuses[name] = getattr(library, f"cudnn{name.title()}VersionCheck")()
            yield {"version_checks": statuses, "mapped": mapped_files()}


def any_version_text(number: int) -> str:
    """Before cuDNN 9, the major version counted in thousands."""
    return version_text(number if number >= 90000 else number // 1000 * 10000 + number % 1000)
