"""NVIDIA's wheels in this environment, read from the disk."""

import base64
import csv
import hashlib
import re
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .facts import Wheel

LIBRARIES = "nvidia/cudnn/lib"
HASHED_BYTES = 10_000_000  # of larger files, the size has to do


def cudnn_wheels() -> list[Wheel]:
    found = []
    for wheel in distributions():
        name = (wheel.name or "").lower().replace("_", "-")
        if re.fullmatch(r"nvidia-cudnn-cu\d+", name):
            folder = Path(str(wheel.locate_file(LIBRARIES))).resolve()
            found.append(Wheel(name, wheel.version, str(folder), is_intact(wheel)))
    return list(dict.fromkeys(found))  # a folder may be on sys.path twice


def is_intact(wheel: Distribution) -> bool:
    # Not wheel.files, which leaves out missing files from Python 3.12 on.
    rows = csv.reader((wheel.read_text("RECORD") or "").splitlines())
    return all(
        is_as_recorded(Path(str(wheel.locate_file(row[0]))), row[1], row[2])
        for row in rows
        if len(row) == 3 and row[0].startswith(f"{LIBRARIES}/libcudnn")
    )


def is_as_recorded(path: Path, digest: str, size: str) -> bool:
    try:
        if size and path.stat().st_size != int(size):
            return False
        if path.stat().st_size > HASHED_BYTES or not digest.startswith("sha256="):
            return True
        actual = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
    except OSError:
        return False
    return digest == f"sha256={actual.decode().rstrip('=')}"


def wheel_libraries() -> dict[str, str]:
    paths = (path for entry in reversed(sys.path) for path in Path(entry).glob("nvidia/*/lib/lib*"))
    return {path.name: str(path.parent) for path in paths if ".so" in path.name}
