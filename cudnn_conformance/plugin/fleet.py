"""Spreading a run's processes over GPUs and hosts, through xdist."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ..backends import BACKENDS
from ..host.gpus import Gpu, NoGpu
from ..host.memory import memory_of_all
from ..workers.worker import CARD_BYTES, MOST_PRIVATE_BYTES
from . import lineup

PYTEST_BYTES = 2**30  # of the host, for a process's tests and references


class Seat(NamedTuple):
    """A process's place among those of its host."""

    number: int
    of: int
    is_local: bool


def includes_suites(config: pytest.Config) -> bool:
    suites = Path(config.rootpath, "suites").resolve()
    here = config.invocation_params.dir
    paths = (Path(here, argument.partition("::")[0]).resolve() for argument in config.args)
    return any(path.is_relative_to(suites) or suites.is_relative_to(path) for path in paths)


def cards(config: pytest.Config) -> list[Gpu]:
    with suppress(NoGpu):
        if config.option.device.lower() != "cpu" and includes_suites(config):
            return lineup.visible_gpus()
    return []


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """As many as there are cores, as long as the host and the fullest GPU hold their workers."""
    gpus = cards(config)
    if not gpus or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    named = " ".join(config.option.backend).replace(",", " ").split()
    backends = len(named) or sum(backend.installed for backend in BACKENDS.values())
    free = min(gpu.memory_bytes if (f := gpu.free_bytes()) is None else f for gpu in gpus)
    per_card = max(free // (CARD_BYTES * max(backends, 1)), 1)
    on_the_host = max(memory_of_all() // (MOST_PRIVATE_BYTES * backends + PYTEST_BYTES), 1)
    return min(per_card * len(gpus), on_the_host, len(os.sched_getaffinity(0)))


def spread_over_every_gpu(config: pytest.Config) -> None:
    """`--every-gpu` is xdist's `--dist each`, with a process per card."""
    given = config.option
    if given.every_gpu and not hasattr(config, "workerinput"):
        if given.numprocesses is not None:
            raise pytest.UsageError("--every-gpu runs one process per card, so it takes no -n")
        given.tx = given.tx or ["popen"] * len(cards(config))
        if not given.tx:
            raise pytest.UsageError("--every-gpu: there is no GPU")
        given.dist = "each"


def host_of(spec: Any) -> str | None:
    """None for this one."""
    return spec.ssh or (spec.socket or "").rpartition(":")[0] or spec.via or None


def seats(specs: Sequence[Any]) -> list[Seat]:
    hosts = [host_of(spec) for spec in specs]
    counts = Counter(hosts)
    return [Seat(hosts[:i].count(h), counts[h], h is None) for i, h in enumerate(hosts)]


def keep_paths(config: pytest.Config, specs: Sequence[Any]) -> None:
    """Other hosts have the project where this one does.

    Left to itself, xdist copies pytest to a folder there, and refuses every path outside it.
    """
    remote = [spec for spec in specs if host_of(spec)]
    if remote and not getattr(config.option, "rsyncdir", None):
        for spec in remote:
            if spec.chdir in (None, "pyexecnetcache"):
                spec.chdir = str(config.invocation_params.dir)
        session: Any = config.pluginmanager.getplugin("dsession")
        session.nodemanager.roots = []
        vars(import_module("xdist.workermanage"))["make_reltoroot"] = lambda roots, paths: paths


def runs_only_elsewhere(config: pytest.Config) -> bool:
    specs = getattr(config.option, "tx", [])
    return bool(specs) and all(map(names_a_host, specs))


def names_a_host(spec: str) -> bool:
    return bool(re.search("(ssh|socket|via)=", spec))
