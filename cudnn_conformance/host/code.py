"""Telling this project's code from any other state of it. Its version changes too seldom."""

from functools import cache
from hashlib import sha256

from .launch import PACKAGE, ROOT


@cache
def code_digest() -> str:
    """The same for a clone and for its wheel."""
    digest = sha256()
    for folder in (PACKAGE, ROOT / "reference", ROOT / "suites"):
        for file in sorted(folder.rglob("*.py")):
            if not file.is_relative_to(folder / "bundled"):
                digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]
