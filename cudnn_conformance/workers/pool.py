"""One long-lived worker per backend, started on first use and replaced after a fault.

Cases get further workers where a framework's cache would give one the plan of another.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..backends import BACKENDS
from ..backends.common import Settings
from ..backends.plan_caches import Lanes
from ..cases import Case
from ..host.bytecode import is_compiled_at_each_start
from ..host.gpus import Gpu
from .messages import Framework
from .worker import StartError, Worker

Key = tuple[str, str | None, int]


class WorkerPool:
    def __init__(
        self, deterministic: bool = False, gpu: Gpu | None = None, find: bool = False
    ) -> None:
        self.deterministic, self.gpu, self.find = deterministic, gpu, find
        self.cudnn: str | None = None
        self.cache: str | None = None
        self.bytecode: str | None = None
        self.has_neighbours = False
        self.pythons: dict[str, str] = {}
        self.workers: dict[Key, Worker] = {}
        self.lanes = Lanes()

    @property
    def settings(self) -> Settings:
        gpu = self.gpu
        return Settings(
            "gpu" if gpu else "cpu",
            deterministic=self.deterministic,
            find=self.find,
            cache=self.cache,
            has_neighbours=self.has_neighbours,
            card=f"{gpu.model} {gpu.memory_bytes} {gpu.driver}" if gpu else "",
        )

    def key(self, backend: str, case: Case | None, module: str | None = None) -> Key:
        is_at_risk = self.gpu and BACKENDS[backend].shares_plans
        return backend, module, self.lanes.of(case) if case and is_at_risk else 0

    def worker(self, backend: str, case: Case | None = None, module: str | None = None) -> Worker:
        """The backend's worker for this case; it may still be starting."""
        key = self.key(backend, case, module)
        if key not in self.workers or self.workers[key].closed:
            inherited = self.workers[key].inherited if key in self.workers else None
            self.workers[key] = self.spare(backend, module)
            self.workers[key].inherited = inherited
        return self.workers[key]

    def spare(self, backend: str, module: str | None = None) -> Worker:
        """A new worker, which the caller closes."""
        described = replace(
            BACKENDS[backend],
            module=module or BACKENDS[backend].module,
            python=self.pythons.get(backend),
            cudnn=self.cudnn,
            bytecode=self.bytecode
            if self.bytecode and is_compiled_at_each_start(backend)
            else None,
        )
        settings = self.settings if described.compiles else replace(self.settings, cache=None)
        return Worker(described, settings, self.gpu)

    def probe(self, backends: Sequence[str]) -> dict[str, Framework | StartError]:
        """Start these backends side by side, and say how each fared."""
        outcomes: dict[str, Framework | StartError] = {}
        for backend, worker in {name: self.worker(name) for name in backends}.items():
            try:
                outcomes[backend] = worker.ready()
            except StartError as error:
                outcomes[backend] = error
        return outcomes

    def finish(self) -> None:
        for worker in self.workers.values():
            worker.finish()
        self.close()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.kill()
        for worker in self.workers.values():
            worker.close()
