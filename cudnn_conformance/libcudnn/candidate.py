"""Putting a process on the cuDNN in a chosen folder, and making sure that it is."""

import ctypes
import os
from pathlib import Path

from .discovery import CHECKED, SONAME, SUB_LIBRARIES, first_loaded
from .status import status_name

# Where the libraries lie in a system, a wheel that pip unpacked, and NVIDIA's archive.
PLACES = (".", "nvidia/cudnn/lib", "cudnn/lib", "lib", "lib64")
MIXED = "a mix of versions"


class CandidateError(Exception):
    """The message is one line."""


def library_folder(given: Path) -> Path:
    if not given.is_dir():
        raise CandidateError(f"{given} is not a folder")
    folder = next((given / place for place in PLACES if (given / place / SONAME).is_file()), None)
    if folder is None:
        raise CandidateError(f"{given} has no {SONAME}, and none in {' or '.join(PLACES[1:])}")
    if missing := [part.name for part in parts(folder) if not part.is_file()]:
        raise CandidateError(f"{folder} lacks {missing[0]}, which another cuDNN would supply")
    return folder.resolve()


def parts(folder: Path) -> list[Path]:
    """Each needs only those before it. Later releases have more than the usual ones."""
    usual = [folder / f"libcudnn_{name}.so.9" for name in SUB_LIBRARIES]
    return [*dict.fromkeys([*usual, *sorted(folder.glob("libcudnn_*.so.9"))]), folder / SONAME]


def preload(folder: Path) -> None:
    """Call before a framework is imported. Whoever then asks for one by name gets these.

    LD_LIBRARY_PATH would also swap whatever else lies in the folder.
    """
    for part in parts(folder):
        try:
            ctypes.CDLL(str(part), mode=os.RTLD_GLOBAL)
        except OSError as error:
            raise CandidateError(f"{MIXED}, or a file is broken: {error}") from None
    check_whole(folder)


def check_whole(folder: Path) -> None:
    for part in parts(folder):
        by_name, own = first_loaded(part.name), first_loaded(str(part))
        if by_name and own and by_name._handle != own._handle:
            raise CandidateError(f"{MIXED}: another {part.name} came first; see LD_PRELOAD")
    front = ctypes.CDLL(str(folder / SONAME))
    for name in CHECKED:
        if code := getattr(front, f"cudnn{name.title()}VersionCheck")():
            raise CandidateError(f"{MIXED}: libcudnn_{name} says {status_name(code)}")


def check_in_use(folder: Path, path: str | None, version: str | None, heard: set[str]) -> None:
    """Given the library that answers to the name now, and the versions in its log."""
    own = {os.path.realpath(part) for part in parts(folder)}
    if path not in own:
        raise RuntimeError(f"it took {path} instead")
    if heard != {version}:
        raise RuntimeError(f"cuDNN {version} was loaded, but was not heard doing its work")
