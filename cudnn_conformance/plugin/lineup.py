"""Settling the device and the backends of a run, by starting them."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from ..backends import BACKENDS
from ..doctor.variables import numerics_of
from ..host.gpus import Gpu, NoGpu, visible_gpus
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
    gpus: list[Gpu] = field(default_factory=list)  # all that are visible
    refused: list[str] = field(default_factory=list)  # left out, as they do not run on --cudnn

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Lineup":
        frameworks = {name: Framework(**facts) for name, facts in keys["frameworks"].items()}
        gpu = keys["gpu"] and Gpu(**keys["gpu"])
        gpus = [Gpu(**facts) for facts in keys["gpus"]]
        return replace(cls(**keys), gpu=gpu, frameworks=frameworks, gpus=gpus)

    def seated(self, index: int) -> "Lineup":
        """For the process with this index on its host."""
        return replace(self, gpu=self.gpus[index % len(self.gpus)]) if self.gpus else self

    @property
    def device(self) -> str:
        return "gpu" if self.gpu else "cpu"

    @property
    def warnings(self) -> list[str]:
        lines = [f"{name} was left out: {why}." for name, why in self.left_out.items()]
        if self.gpu is None:
            lines.append(f"cuDNN was NOT tested: only CPU kernels ran ({self.why_no_gpu}).")
        return lines

    @property
    def is_elsewhere(self) -> bool:
        return not any(framework.version for framework in self.frameworks.values())

    def header(self) -> list[str]:
        if self.is_elsewhere:
            return [f"{', '.join(self.frameworks)}: on other hosts"]
        lines = []
        if self.gpu:
            for gpu in self.gpus:
                card = f"card {gpu.index} of {gpu.host}, compute capability {gpu.capability}"
                lines.append(f"GPU: {gpu.model} ({card}), driver {gpu.driver}")
        else:
            lines.append(f"GPU: none ({self.why_no_gpu}), so cuDNN is NOT tested")
        for name, framework in self.frameworks.items():
            library = f"cuDNN {framework.cudnn_version} from {framework.cudnn_path}"
            lines.append(f"{name} {framework.version}: {library if self.gpu else 'CPU kernels'}")
        return lines + [f"{name}: left out, as {why}" for name, why in self.left_out.items()]


def candidates(options: Options) -> list[str]:
    installed = [name for name, b in BACKENDS.items() if name in options.pythons or b.installed]
    for name in options.backends:
        if name not in installed:
            raise pytest.UsageError(f"--backend: {name} is not installed")
    names = options.backends or installed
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


def settle(options: Options, pool: WorkerPool, index: int = 0) -> Lineup:
    """Leaves the pool on the device chosen, with a worker ready for each backend."""
    if options.device == "cpu":
        return on_cpu(options, pool, "--device cpu was given")
    try:
        return on_gpu(options, pool, index)
    except NoGpu as error:
        if options.device == "gpu" or options.cudnn:
            option = "--cudnn" if options.cudnn else "--device gpu"
            raise pytest.UsageError(f"{option}: {error}") from None
        return on_cpu(options, pool, str(error))


def on_gpu(options: Options, pool: WorkerPool, index: int) -> Lineup:
    gpus = visible_gpus()
    pool.gpu = gpus[index % len(gpus)]
    outcomes = pool.probe(candidates(options))
    failures = {name: o.failure for name, o in outcomes.items() if isinstance(o, StartError)}
    for failure in failures.values():
        if failure.is_the_librarys:
            raise pytest.UsageError(f"--cudnn {options.cudnn}: {failure.message}")
    cpu_only = [name for name, failure in failures.items() if failure.cpu_only_build]
    if len(cpu_only) == len(outcomes):
        raise NoGpu(f"there is a GPU, but only CPU builds of {', '.join(cpu_only)}")

    unnamed = [name for name in cpu_only if name not in (*options.backends, *options.pythons)]
    left_out = dict.fromkeys(unnamed, "it was built without CUDA")
    refusals = {
        name: f"refuses this cuDNN: {' '.join(failure.message.split())}"
        for name, failure in failures.items()
        if options.cudnn and name not in cpu_only
    }
    for name, refusal in refusals.items():
        if options.backends or len(failures) == len(outcomes):
            raise pytest.UsageError(f"--cudnn: {name} {refusal}")
        left_out[name] = f"it {refusal}"
    return Lineup(pool.gpu, None, started(outcomes, left_out), left_out, gpus, [*refusals])


def elsewhere(options: Options) -> Lineup:
    """For a process that only hands tests to other hosts. Each of those settles its own."""
    names = options.backends or candidates(options)
    usable = [name for name in names if BACKENDS[name].runs_on_cpu or options.device != "cpu"]
    return Lineup(None, "no other host has reported", dict.fromkeys(usable, Framework("")))


def on_cpu(options: Options, pool: WorkerPool, why: str) -> Lineup:
    names = candidates(options)
    left_out = {name: "it needs a GPU" for name in names if not BACKENDS[name].runs_on_cpu}
    is_wanted = options.backends or options.needing_direct_calls or len(left_out) == len(names)
    if left_out and is_wanted:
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
    return {
        name: replace(outcome, variables=numerics_of(name, os.environ))
        for name, outcome in outcomes.items()
        if isinstance(outcome, Framework)
    }
