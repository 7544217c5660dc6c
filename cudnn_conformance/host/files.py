"""Writing a file that a user named, without losing what was there."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO, TextIO


class ForeignFile(OSError):
    """The file holds something that the command did not write."""


def has_content(path: Path) -> bool:
    """A pipe or a terminal has none to lose."""
    return path.is_file() and path.stat().st_size > 0


def check_replaceable(path: Path, command: str, is_its_own: Callable[[TextIO], bool]) -> None:
    if has_content(path):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if not is_its_own(file):
                why = f"it holds text that `{command}` did not write; name a new file"
                raise ForeignFile(None, why, str(path))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole, or stays as it was."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()  # a link stays one
    draft = path.with_name(f".{token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a loss of power could leave it empty
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
