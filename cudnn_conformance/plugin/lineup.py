"""Settling the device and the backends of a run, by starting them."""

from dataclasses import dataclass, field
from typing import Any

import pytest

from ..backends import BACKENDS
from ..machine import Gpu, NoGpu, visible_gpu
from ..workers.messages import Framework
from ..workers.pool import WorkerPool
from ..workers.worker import StartError
from .options import Options


@dataclass(frozen=True)
class Lineup:
    gpu: Gpu | None
    why_no_gpu: str | None
    frameworks: dict[str, Framework]
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Lineup":
        frameworks = {name: Framework(**facts) for name, facts in keys["frameworks"].items()}
        gpu = keys["gpu"] and Gpu(**keys["gpu"])
        return cls(gpu, keys["why_no_gpu"], frameworks, keys["left_out"])

    @property
    def device(self) -> str:
        return "gpu" if self.gpu else "cpu"

    @property
    def warnings(self) -> list[str]:
        lines = [f"{name} was left out: {why}." for name, why in self.left_out.items()]
        if self.gpu is None:
            lines.append(f"cuDNN was NOT tested: only CPU kernels ran ({self.why_no_gpu}).")
        return lines

    def header(self) -> list[str]:
        lines = []
        if gpu := self.gpu:
            card = f"card {gpu.index} of {gpu.host}, compute capability {gpu.capability}"
            lines.append(f"GPU: {gpu.model} ({card}), driver {gpu.driver}")
        else:
            lines.append(f"GPU: none ({self.why_no_gpu}), so cuDNN is NOT tested")
        for name, framework in self.frameworks.items():
            library = f"cuDNN {framework.cudnn_version} from {framework.cudnn_path}"
            lines.append(f"{name} {framework.version}: {library if self.gpu else 'CPU kernels'}")
        return lines + [f"{name}: left out, as {why}" for name, why in self.left_out.items()]


def candidates(options: Options) -> list[str]:
    for name in options.backends:
        if not BACKENDS[name].installed:
            raise pytest.UsageError(f"--backend: {name} is not installed")
    names = options.backends or [name for name, backend in BACKENDS.items() if backend.installed]
    if option := options.needing_direct_calls:
        direct = [name for name in names if BACKENDS[name].is_direct]
        if not direct:
            lack = "is not in --backend" if options.backends else "is not installed"
            raise pytest.UsageError(f"{option} runs through cupy, which {lack}")
        if options.engine and options.backends and names != direct:
            raise pytest.UsageError("--engine: only cupy can be held to one engine")
        names = direct if options.engine else names
    if not names:
        raise pytest.UsageError(f"no framework is installed; install one of {', '.join(BACKENDS)}")
    return names


def settle(options: Options, pool: WorkerPool) -> Lineup:
    """Leaves the pool on the device chosen, with a worker ready for each backend."""
    if options.device == "cpu":
        return on_cpu(options, pool, "--device cpu was given")
    try:
        return on_gpu(options, pool)
    except NoGpu as error:
        if options.device == "gpu":
            raise pytest.UsageError(f"--device gpu: {error}") from None
        return on_cpu(options, pool, str(error))


def on_gpu(options: Options, pool: WorkerPool) -> Lineup:
    gpu = visible_gpu()
    pool.gpu = gpu
    outcomes = pool.probe(candidates(options))
    cpu_only = [n for n, o in outcomes.items() if isinstance(o, StartError) and o.cpu_only_build]
    if len(cpu_only) == len(outcomes):
        raise NoGpu(f"there is a GPU, but only CPU builds of {', '.join(cpu_only)}")
    left_out = {} if options.backends else dict.fromkeys(cpu_only, "it was built without CUDA")
    return Lineup(gpu, None, started(outcomes, left_out), left_out)


def on_cpu(options: Options, pool: WorkerPool, why: str) -> Lineup:
    names = candidates(options)
    left_out = {name: "it needs a GPU" for name in names if not BACKENDS[name].runs_on_cpu}
    if left_out and (
        options.backends or options.needing_direct_calls or len(left_out) == len(names)
    ):
        raise pytest.UsageError(f"{', '.join(left_out)} cannot run without a GPU: {why}")
    pool.gpu = None
    outcomes = pool.probe([name for name in names if name not in left_out])
    return Lineup(None, why, started(outcomes, left_out), left_out)


def started(
    outcomes: dict[str, Framework | StartError], left_out: dict[str, str]
) -> dict[str, Framework]:
    """A broken installation is what this suite is for, so it never passes as left out."""
    for name, outcome in outcomes.items():
        if isinstance(outcome, StartError) and name not in left_out:
            raise pytest.UsageError(f"{outcome} (--backend runs the others without it)")
    return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Framework)}
