"""Fetching a version of cuDNN with pip, into a cache."""

import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...host.cache import usual_folder
from ...libcudnn.candidate import CandidateError, library_folder, parts
from ...libcudnn.identity import identity_of

VERSION = re.compile(r"[0-9]{1,3}(\.[0-9]{1,4}){1,3}")


def cache_for(version: str, cuda: int) -> Path:
    return usual_folder() / "libraries" / f"{version}-cu{cuda}"


def fetch(version: str, cuda: int) -> Path:
    """A short version stands for the latest that begins so, at the time of its first use."""
    folder, package = cache_for(version, cuda), f"nvidia-cudnn-cu{cuda}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".part-", dir=folder.parent) as scratch:
        options = ["--no-deps", "--only-binary=:all:", "--disable-pip-version-check", "--quiet"]
        target = ["--target", draft := f"{scratch}/files", f"{package}=={version}.*"]
        command = [sys.executable, "-P", "-m", "pip", "install", *options, *target]
        done = subprocess.run(command, capture_output=True, errors="replace")
        if done.returncode:
            words = " ".join(done.stderr.split())[-600:]
            raise CandidateError(f"pip could not fetch {package} {version}: {words}")
        link_full_names(library_folder(Path(draft)))
        with suppress(OSError):  # another command was quicker
            Path(draft).rename(folder)
    return folder


def link_full_names(folder: Path) -> None:
    """cuDNN looks for its parts under those first, and could find the system's copy of them."""
    ending = identity_of(folder).version.removeprefix("9")
    for part in parts(folder):
        if not (link := part.with_name(part.name + ending)).exists():
            link.symlink_to(part.name)
