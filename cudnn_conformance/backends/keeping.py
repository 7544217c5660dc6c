"""Keeping compiled programs from run to run, for the very same libraries, card and settings."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha1
from pathlib import Path

from ..host.cache import Cache
from ..host.code import code_digest
from ..libcudnn import discovery
from .common import Settings

READ_BY_LIBRARIES = re.compile(
    r"(CUDNN(?!_CONFORMANCE)|CUDA(?!_VISIBLE_DEVICES|_CACHE)|CUBLAS\w*|NVIDIA_TF32|XLA|JAX|TF|LD)_"
)


class Shelf:
    """It keeps nothing until it is opened, which is once a worker has loaded its libraries."""

    def __init__(self) -> None:
        self.cache: Cache | None = None
        self.stack = ""

    def open(self, settings: Settings, version: str, cudnn: str | None) -> None:
        if settings.cache and not settings.find:  # timing engines is the point of `find`
            facts = [code_digest(), version, settings.card or processor(), *variables()]
            facts += map(state_of, sorted(libraries(cudnn)))
            self.stack = sha1(ascii(facts).encode()).hexdigest()
            self.cache = Cache(settings.cache, "programs")

    def get(self, program: str) -> bytes | None:
        return self.cache.get(f"{self.stack} {program}") if self.cache else None

    def put(self, program: str, compiled: bytes) -> None:
        if self.cache:
            self.cache.put(f"{self.stack} {program}", compiled)


def processor() -> str:
    features = re.search(r"^(flags|Features)\b.*", Path("/proc/cpuinfo").read_text(), re.M)
    return features[0] if features else os.uname().nodename


def variables() -> Iterator[str]:
    """With the files that they name: a list of errata can change in place."""
    for name, value in sorted(os.environ.items()):
        if READ_BY_LIBRARIES.match(name):
            yield f"{name}={value}"
            yield from map(state_of, [value, *re.split("[ =:]", value)])


def libraries(cudnn: str | None) -> set[str]:
    """All that are loaded, and the parts of cuDNN that it loads only on demand."""
    loaded = {path for _, path in discovery.mappings() if re.search(r"\.so\b", path)}
    return loaded | {*map(str, Path(cudnn).parent.glob("libcudnn*") if cudnn else ())}


def state_of(path: str) -> str:
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            facts = Path(path).stat()
            return f"{path} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
    return path


shelf = Shelf()
