"""Reading `--python BACKEND=PATH`, by asking each interpreter what it has."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..backends import BACKENDS

ANSWER_SECONDS = 60
LEAST_VERSION = [3, 11]
QUESTION = """
import importlib.util as util, json, sys
print(json.dumps([sys.version_info[:2], [name for name in sys.argv[1:] if util.find_spec(name)]]))
"""


class Interpreter(TypedDict):
    path: str
    packages: list[str]  # of those that a backend or a suite needs


def interpreters(texts: Sequence[str]) -> dict[str, Interpreter]:
    found = {}
    for text in texts:
        name, _, path = (part.strip() for part in text.partition("="))
        if name.lower() not in BACKENDS or not path:
            raise ValueError(f"{text!r} is not BACKEND=PATH, with one of {', '.join(BACKENDS)}")
        found[name.lower()] = examined(Path(path).expanduser(), name.lower())
    return found


def examined(given: Path, backend: str) -> Interpreter:
    found = asked(given, backend, "keras")
    if backend not in found["packages"]:
        raise ValueError(f"{backend} is not installed for {found['path']}")
    return found


def backends_of(given: Path) -> tuple[str, list[str]]:
    found = asked(given, *BACKENDS)
    return found["path"], [name for name in BACKENDS if name in found["packages"]]


def asked(given: Path, *names: str) -> Interpreter:
    # Not resolved: a virtual environment is known by where its link lies.
    path = shutil.which(given / "bin" / "python" if given.is_dir() else given)
    if path is None:
        raise ValueError(f"{given} is no interpreter, and no environment of one")
    try:
        command = [str(Path(path).absolute()), "-c", QUESTION, "numpy", *names]
        answer = subprocess.run(command, capture_output=True, timeout=ANSWER_SECONDS, cwd="/")
        version, packages = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, LookupError, TypeError, ValueError):
        raise ValueError(f"{path} does not answer as Python does") from None
    if version < LEAST_VERSION:
        raise ValueError(f"{path} is older than Python 3.11")
    if "numpy" not in packages:
        raise ValueError(f"numpy is not installed for {path}")
    return {"path": command[0], "packages": packages}
