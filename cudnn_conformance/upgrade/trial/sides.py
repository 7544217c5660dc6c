"""What each side of an upgrade runs on."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from ...backends import BACKENDS
from ...doctor.variables import SKIP_CHECK
from ...libcudnn.candidate import CandidateError, library_folder, parts
from ...libcudnn.identity import Identity, identity_of
from ...plugin.interpreters import backends_of
from .wheels import VERSION, cache_for, fetch

DRIVER, LATER = "driver", "later"  # for a change that is made between the sides
KINDS = f"a version such as 9.19, a folder of libraries, a Python environment, {DRIVER} or {LATER}"


@dataclass(frozen=True)
class Side:
    """As it is installed, unless it names a library or an interpreter."""

    cudnn: Path | None = None
    identity: Identity | None = None
    is_older: bool = False  # than the cuDNN that PyTorch came with
    python: str | None = None
    backends: list[str] = field(default_factory=lambda: installed_backends())

    def options(self, backends: Sequence[str]) -> list[str]:
        library = [f"--cudnn={self.cudnn}"] * bool(self.cudnn)
        return library + [f"--python={name}={self.python}" for name in backends if self.python]

    @property
    def variables(self) -> dict[str, str]:
        return {SKIP_CHECK: "1"} if self.is_older else {}

    def program(self, command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """The user's command, and the variables that put it on this side."""
        variables, first = self.variables, command[0]
        if self.cudnn:
            libraries = [*map(str, parts(self.cudnn)), os.environ.get("LD_PRELOAD")]
            variables["LD_PRELOAD"] = ":".join(filter(None, libraries))
        if self.python:
            scripts, name = Path(self.python).parent, Path(first).name
            variables["PATH"] = os.pathsep.join([str(scripts), os.environ.get("PATH", os.defpath)])
            own = shutil.which(name, path=scripts)
            first = self.python if name.startswith("python") else own or first
        return [first, *command[1:]], variables


def installed_backends() -> list[str]:
    return [name for name, backend in BACKENDS.items() if backend.installed]


@dataclass
class Finder:
    """Turns what the user typed into sides, and refuses two that are the same before any fetch."""

    tell: Callable[[str], None]

    @cached_property
    def installed(self) -> Identity:
        return identity_of(None)

    def sides(self, baseline: str | None, candidate: str) -> tuple[Side, Side]:
        if candidate.strip().lower() in (DRIVER, LATER):
            side = self.side(baseline) if baseline else Side()
            return side, side
        before = self.side(baseline) if baseline else Side()
        if (version := version_in(candidate)) and not before.python:
            self.check_differs(version, before)
        after = self.side(candidate)
        if not (before.python or after.python):
            self.check_differs((after.identity or self.installed).version, before)
        elif not (before.cudnn or after.cudnn) and home_of(before.python) == home_of(after.python):
            raise CandidateError(f"{candidate} is the baseline's own Python environment")
        return before, after

    def check_differs(self, version: str, before: Side) -> None:
        own = before.identity or self.installed
        if is_of(version, own):
            whose = "the baseline" if before.cudnn else "the installed library"
            raise CandidateError(f"cuDNN {own.version} is {whose} already, so nothing would change")

    def can_hang_in_a_sweep(self, side: Side) -> bool:
        with suppress(CandidateError):
            return not side.python and is_of("9.14", side.identity or self.installed)
        return False

    def side(self, text: str) -> Side:
        if version := version_in(text):
            return Side() if is_of(version, self.installed) else self.library(self.wheel(version))
        path = Path(text).expanduser()
        if not text or not path.exists():
            raise CandidateError(f"{text!r} does not exist. Name {KINDS}")
        if path.is_dir() and not (path / "bin" / "python").exists():
            return self.library(path)
        try:
            python, backends = backends_of(path)
        except ValueError as error:
            raise CandidateError(f"{error}. Name {KINDS}") from None
        return Side(python=python, backends=backends)

    def wheel(self, version: str) -> Path:
        if not version.startswith("9."):
            raise CandidateError(f"cuDNN {version} cannot be tested, as only cuDNN 9 can")
        if (folder := cache_for(version, cuda := self.installed.cuda)).is_dir():
            return folder
        self.tell(f"Fetching cuDNN {version} for CUDA {cuda} with pip, into {folder}")
        return fetch(version, cuda)

    def library(self, path: Path) -> Side:
        identity, installed = identity_of(folder := library_folder(path)), self.installed
        if identity.cuda != installed.cuda:
            raise CandidateError(
                f"{path} is for CUDA {identity.cuda}, and the installed cuDNN for {installed.cuda}"
            )
        is_older = identity.numbers[:2] < installed.numbers[:2] and bool(find_spec("torch"))
        if is_older:
            self.tell(
                f"PyTorch refuses a cuDNN older than its own, so {identity.version} runs with "
                f"{SKIP_CHECK}=1. Your programs will need that too."
            )
        return Side(folder, identity, is_older)


def version_in(text: str) -> str | None:
    """A folder of such a name is written as ./9.19."""
    version = text.strip().lower().removeprefix("v")
    return version if VERSION.fullmatch(version) else None


def is_of(version: str, identity: Identity) -> bool:
    """A wheel's fourth number only counts builds."""
    numbers = tuple(map(int, version.split(".")[:3]))
    return numbers == identity.numbers[: len(numbers)]


def home_of(python: str | None) -> Path:
    """Not by the interpreter's file, which environments share."""
    return Path(python or sys.executable).parent.resolve()
