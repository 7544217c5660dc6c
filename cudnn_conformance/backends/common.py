"""What every backend needs: its passes, ways to decline, and its ops' files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from ..cases import Case, Tensors
from .direct import Trespass

Fetch = Callable[[], Tensors]
Passes = Iterator[Fetch]

# What is built for a case is kept for this many, which a soak interleaves.
CACHED_CASES = 8
# A backend that compiles is given this many at once.
COMPILED_AHEAD = 48
DROPOUT_SEED = 20
KEPT_BYTES = 2**30  # of the card, in an allocator that can be emptied


@dataclass(frozen=True)
class Settings:
    device: str
    backend: str = ""
    deterministic: bool = False
    find: bool = False  # choose algorithms by timing them, not by cuDNN's heuristics
    cache: str | None = None  # the folder in which programs may be kept
    card: str = ""  # its model and driver
    has_neighbours: bool = False  # other processes of the run may need the card's memory


class Unsupported(Exception):
    """The framework cannot express this case."""


class NoBackwardPass(Unsupported):
    """The forward pass is still judged, on every fill."""

    def __init__(self, why: object) -> None:
        super().__init__(f"only the forward pass was judged: {why}")


class CpuOnlyBuild(Exception):
    """The framework was built without CUDA."""


class Repeatable(Iterator[Fetch]):
    """Passes that can be launched `again`, on the inputs that were uploaded for them.

    `scratch_bytes` is the most that a pass takes of the GPU's memory besides its inputs.
    """

    # For a framework that is made to take cuDNN: whether it would have, left to itself.
    by_default: bool | None = None
    uploaded: Any = None  # for a backend that must overwrite its inputs in place

    def __init__(
        self,
        launch: Callable[[], Passes],
        scratch_bytes: Callable[[], int | None],
        again: Callable[[], Passes] | None = None,
    ) -> None:
        self.running, self.scratch_bytes, self.again = launch(), scratch_bytes, again or launch

    def __next__(self) -> Fetch:
        return next(self.running)


def rearranged(passes: Repeatable, change: Callable[[Tensors], Tensors]) -> Repeatable:
    def fetch_and_change(fetch: Fetch) -> Tensors:
        try:
            return change(fetch())
        except Trespass as trespass:  # its results are judged too
            raise Trespass(trespass.offences, change(trespass.tensors)) from None

    changed = (partial(fetch_and_change, fetch) for fetch in passes)
    result = Repeatable(lambda: changed, passes.scratch_bytes, passes.again)
    result.by_default, result.uploaded = passes.by_default, passes.uploaded
    return result


def file_for(backend: str, case: Case) -> ModuleType:
    """Of the backend with that package, the module for the case's op."""
    try:
        return import_module(name := f"{backend}.{case.op}")
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    raise Unsupported(f"this backend has no {case.op}")


def engines_for(backend: str, case: Case, *arguments: Any) -> Any:
    return file_for(backend, case).engines(case, *arguments)
