"""Timing a command from outside, and watching the memory of all that it starts."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.host import cache
from cudnn_conformance.host.launch import ROOT, pytest_command, pytest_environment
from cudnn_conformance.records.folder import RESULTS_FILE

SAMPLE_SECONDS = 1


@dataclass
class Measured:
    seconds: float = 0
    last_line: str = ""
    # The most that any one process held, by backend, or else as "pytest".
    peak_bytes: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    def sample(self, root: psutil.Process) -> None:
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                words = process.cmdline()
                kind = next((n for n, b in BACKENDS.items() if b.module in words), "pytest")
                self.peak_bytes[kind] = max(self.peak_bytes[kind], process.memory_info().rss)


def measure(
    command: Sequence[str], log: Path, variables: Mapping[str, str] = {}, cwd: Path = ROOT
) -> Measured:
    measured, environment = Measured(), pytest_environment() | dict(variables)
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        began = time.monotonic()
        run = psutil.Popen(command, cwd=cwd, env=environment, stdout=output, stderr=output)
        while run.poll() is None:
            with suppress(psutil.Error):
                measured.sample(run)
            with suppress(psutil.TimeoutExpired):
                run.wait(SAMPLE_SECONDS)
        measured.seconds = time.monotonic() - began
    measured.last_line = log.read_text().strip().rpartition("\n")[2]
    return measured


def run_suites(folder: Path, *options: str, variables: Mapping[str, str] = {}) -> Measured:
    """The run's output lies beside its folder."""
    command = pytest_command(["-q", "--report-dir", str(folder), *options])
    return measure(command, folder.with_suffix(".log"), variables)


@contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """Ours, and the one in which CUDA keeps what cuDNN compiles."""
    with TemporaryDirectory() as folder:
        yield {"CUDA_CACHE_PATH": f"{folder}/cuda", cache.VARIABLE: f"{folder}/ours"}


def engine_runs_in(folder: Path) -> int:
    passes = (own for record in records_in(folder) for own in (record["engines"] or {}).values())
    return sum(sum(own["ran"].values()) for own in passes)


def records_in(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / RESULTS_FILE).read_text().splitlines()]
