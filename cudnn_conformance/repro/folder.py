"""A script's folder, and one trial of the script in it."""

import subprocess
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..cases import Tensors
from ..host.files import ForeignFile, replacing
from ..ops.saved_calls import ARRAYS

FOLDER_VARIABLE = "CUDNN_CONFORMANCE_REPRO_FOLDER"  # how `-o` reaches the pytest run
SCRIPT = "repro.py"


def is_as_written(folder: Path) -> bool:
    """The arrays have a copy of the script, so one that was edited since is told apart."""
    with suppress(KeyError, ValueError, EOFError, BadZipFile), np.load(folder / ARRAYS) as arrays:
        return arrays["script"].tobytes() == (folder / SCRIPT).read_bytes()
    return False


def prepare_folder(folder: Path) -> None:
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names and not (names == {SCRIPT, ARRAYS} and is_as_written(folder)):
        raise ForeignFile(None, "it holds files that `repro` did not write; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)


def save(folder: Path, text: str, arrays: Tensors) -> Path:
    with replacing(folder / SCRIPT) as script:
        script.write(text.encode())
    if arrays:
        with replacing(folder / ARRAYS) as file:
            np.savez_compressed(file, script=np.frombuffer(text.encode(), "u1"), **arrays)  # type: ignore[arg-type]
    return folder / SCRIPT


def try_out(command: list[str], variables: dict[str, str], seconds: float) -> tuple[bool, str]:
    """Whether it failed, and its last words."""
    try:
        done = subprocess.run(
            command, env=variables, capture_output=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return False, f"it was stopped after {seconds:g} s"
    lines = (done.stdout + done.stderr if done.returncode else done.stdout).splitlines()
    verdicts = [line for line in lines if line.startswith("FAILED")]
    return done.returncode != 0, [f"it exited with {done.returncode}", *lines, *verdicts][-1]
