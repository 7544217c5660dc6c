"""One long-lived worker per backend, started on first use and replaced after a fault.

Cases get further workers where a framework's cache would give one the plan of another.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from ..backends import BACKENDS
from ..backends.common import Settings
from ..cases import Case, Conv
from ..machine import Gpu
from .messages import Framework
from .worker import StartError, Worker

Key = tuple[str, str | None, bool, int]


class WorkerPool:
    def __init__(
        self, deterministic: bool = False, gpu: Gpu | None = None, find: bool = False
    ) -> None:
        self.deterministic, self.gpu, self.find = deterministic, gpu, find
        self.cudnn: str | None = None
        self.pythons: dict[str, str] = {}
        self.workers: dict[Key, Worker] = {}
        self.groups_seen: dict[Hashable, list[int]] = {}

    @property
    def settings(self) -> Settings:
        return Settings(
            "gpu" if self.gpu else "cpu", deterministic=self.deterministic, find=self.find
        )

    def key(self, backend: str, case: Case | None, module: str | None = None) -> Key:
        if not (case and case.convolves and self.gpu):
            return backend, module, False, 0
        described = BACKENDS[backend]
        for_tf32 = described.plans_ignore_tf32 and case.precision.allows_tf32
        lane = self.lane_of(case) if described.plans_ignore_3d_groups else 0
        return backend, module, for_tf32, lane

    def lane_of(self, case: Case) -> int:
        """3-D convolutions that differ only in their groups get lanes 0, 1, 2 and so on."""
        if not (isinstance(case, Conv) and case.rank == 3):
            return 0
        # Of the forward convolution, which is a transposed case's data gradient. The layout, size
        # and padding stay out, as cases that differ in them can still reach cuDNN alike.
        channels = (case.windowed_shape[1], case.filter_shape[0])
        windows = (case.kernel, case.stride, case.dilation, case.space_and_positions[1])
        seen = self.groups_seen.setdefault((case.n, channels, windows, case.dtype), [])
        if case.groups not in seen:
            seen.append(case.groups)
        return seen.index(case.groups)

    def worker(self, backend: str, case: Case | None = None, module: str | None = None) -> Worker:
        """The backend's worker for this case; it may still be starting."""
        key = self.key(backend, case, module)
        if key not in self.workers or self.workers[key].closed:
            self.workers[key] = self.spare(backend, module)
        return self.workers[key]

    def spare(self, backend: str, module: str | None = None) -> Worker:
        """A new worker, which the caller closes."""
        described = replace(
            BACKENDS[backend],
            module=module or BACKENDS[backend].module,
            python=self.pythons.get(backend),
            cudnn=self.cudnn,
        )
        return Worker(described, self.settings, self.gpu)

    def probe(self, backends: Sequence[str]) -> dict[str, Framework | StartError]:
        """Start these backends side by side, and say how each fared."""
        outcomes: dict[str, Framework | StartError] = {}
        for backend, worker in {name: self.worker(name) for name in backends}.items():
            try:
                outcomes[backend] = worker.ready()
            except StartError as error:
                outcomes[backend] = error
        return outcomes

    def close(self) -> None:
        for worker in self.workers.values():
            worker.kill()
        for worker in self.workers.values():
            worker.close()
