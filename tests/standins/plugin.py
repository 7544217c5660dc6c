"""Loaded with -p: puts the stand-in in place of the frameworks and, if asked, pretends a GPU."""

import os
from concurrent.futures import wait
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from cudnn_conformance.backends import BACKENDS, Backend
from cudnn_conformance.checks import solver
from cudnn_conformance.host.gpus import Gpu, NoGpu
from cudnn_conformance.plugin import fleet, lineup, session
from cudnn_conformance.runner import soak
from cudnn_conformance.workers import card, worker
from tests.standins import forked_workers


class Installed(Backend):
    installed = True


def visible_gpus():
    if "STANDIN_GPU_BYTES" not in os.environ:
        raise NoGpu("no NVIDIA driver is installed")
    host, size = os.environ.get("STANDIN_HOST", "here"), int(os.environ["STANDIN_GPU_BYTES"])
    cards = range(int(os.environ.get("STANDIN_GPUS", "1")))
    capability = os.environ.get("STANDIN_CAPABILITY", "9.0")
    driver = os.environ.get("STANDIN_DRIVER", "580")
    return [Gpu("Pretend GPU", host, i, f"GPU-{host}-{i}", capability, size, driver) for i in cards]


def at_hand(self, *key):
    """Head starts do not depend on the clock: always, or never where a test sends signals."""
    if "STANDIN_NO_HEAD_STARTS" in os.environ:
        return None
    if key in self.ahead:
        wait([self.ahead[key]])
    return without_waiting(self, *key)


without_waiting = solver.Solver.at_hand
BACKENDS.clear()
compiles = "compiles" in os.environ.get("STANDIN_FAULTS", "")
BACKENDS["standin"] = Installed(
    "standin", "tests.standins.backend", compiles=compiles, has_views=True
)
if "two backends" in os.environ.get("STANDIN_FAULTS", ""):
    BACKENDS["second"] = Installed("second", "tests.standins.backend")
    os.sched_getaffinity = lambda pid: {0, 1}
solver.Solver.at_hand = at_hand
lineup.visible_gpus = visible_gpus
forked_workers.install()
# A soak's time passes as it looks at the clock, so it does the same work on any machine.
soak.time = SimpleNamespace(monotonic=count(step=0.05).__next__)
if "late once hungry" in os.environ.get("STANDIN_FAULTS", ""):
    seen = Path(os.environ["STANDIN_STATE"], "hungry.seen")
    session.time = SimpleNamespace(time=lambda: 2 * seen.exists())
if "grows" in os.environ.get("STANDIN_FAULTS", ""):
    worker.MOST_PRIVATE_BYTES = 2**29
if "STANDIN_HOST_BYTES" in os.environ:
    fleet.memory_of_all = lambda: int(os.environ["STANDIN_HOST_BYTES"])
    os.sched_getaffinity = lambda pid: {*range(8)}
if "occupies" in os.environ.get("STANDIN_FAULTS", ""):
    card.PATIENCE_SECONDS = 0.2
