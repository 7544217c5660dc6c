"""Telling this project's code from any other state of it. Its version changes too seldom."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from .launch import PACKAGE, ROOT

FOLDERS = (PACKAGE, ROOT / "reference", ROOT / "suites")


@cache
def code_digest() -> str:
    """The same for a clone and for its wheel."""
    digest = sha256()
    for folder in FOLDERS:
        for file in sorted(folder.rglob("*.py")):
            is_an_editors = file.name.startswith(".")
            if not (is_an_editors or file.is_relative_to(folder / "bundled")):
                digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]


@cache
def is_in_the_digest(file: str) -> bool:
    return any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in FOLDERS)
