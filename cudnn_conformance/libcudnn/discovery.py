"""Which libcudnn this process has loaded, or should load."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .binding import Cudnn

SONAME = "libcudnn.so.9"
CHECKED = ("graph", "ops", "cnn", "adv")  # each has a cudnn*VersionCheck
# Each needs only those before it.
SUB_LIBRARIES = (*CHECKED, "engines_precompiled", "engines_runtime_compiled", "heuristic")


def loaded() -> Cudnn | None:
    """The library that a framework has loaded, if any."""
    library = first_loaded(SONAME)
    return Cudnn(library) if library else None


def load() -> Cudnn:
    """Load the library that a framework would: LD_LIBRARY_PATH's, the wheel's or the system's."""
    folders = [Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    folders += [Path(entry, "nvidia", "cudnn", "lib") for entry in sys.path]
    found = next((folder / SONAME for folder in folders if (folder / SONAME).is_file()), SONAME)
    cudnn = loaded() or Cudnn(ctypes.CDLL(str(found)))

    # Left to itself, cuDNN may take its parts from another installation.
    for name in SUB_LIBRARIES:
        part = Path(file_of(cudnn.library)).with_name(f"libcudnn_{name}.so.9")
        if part.is_file():
            ctypes.CDLL(str(part))
    return cudnn


def path_of(cudnn: Cudnn) -> str:
    return file_that_answers(cudnn.library, cudnn.library.cudnnGetVersion())


def file_that_answers(library: ctypes.CDLL, number: int) -> str:
    """libcudnn.so.9 only forwards calls, and may forward them to another installation's files."""
    front = Path(file_of(library))
    graphs = [
        Path(path)
        for path in mapped_files()
        if Path(path).name.startswith("libcudnn_graph.")
        and (graph := first_loaded(path))
        and graph.cudnnGetVersion() == number
    ]
    is_own = not graphs or any(path.parent == front.parent for path in graphs)
    return str(front if is_own else graphs[0])


def first_loaded(*names: str) -> ctypes.CDLL | None:
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    return None


def file_of(library: ctypes.CDLL) -> str:
    address = ctypes.cast(library.cudnnGetVersion, ctypes.c_void_p).value or 0
    return next(path for span, path in mappings() if address in span)


def mapped_files() -> list[str]:
    return sorted({path for _, path in mappings() if Path(path).name.startswith("libcudnn")})


def mappings() -> Iterator[tuple[range, str]]:
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        span, *_, path = line.split(maxsplit=5)
        start, end = span.split("-")
        yield range(int(start, 16), int(end, 16)), path
