"""What a soak watches besides results: the workers' host memory and the card's ECC counters."""

from typing import Any

from ..host.gpus import Gpu
from ..host.memory import resident_bytes
from ..workers.worker import Worker


class Watch:
    def __init__(self, gpu: Gpu | None) -> None:
        self.gpu = gpu
        self.ecc_before = gpu.ecc_errors() if gpu else None
        self.first_resident: dict[int, int] = {}
        self.host_memory: dict[str, dict[str, int]] = {}
        self.least_free_gpu_bytes: int | None = None

    def sample(self, worker: Worker) -> None:
        if resident := resident_bytes(worker.process.pid).whole:
            growth = resident - self.first_resident.setdefault(worker.process.pid, resident)
            seen = self.host_memory.setdefault(worker.backend.name, {"peak": 0, "growth": 0})
            seen.update(peak=max(seen["peak"], resident), growth=max(seen["growth"], growth))

    def saw_free(self, free: int) -> None:
        self.least_free_gpu_bytes = min(free, self.least_free_gpu_bytes or free)

    def report(self) -> dict[str, Any]:
        before, now = self.ecc_before, self.gpu.ecc_errors() if self.gpu else None
        return {
            "host_memory": self.host_memory,
            "least_free_gpu_bytes": self.least_free_gpu_bytes,
            "new_ecc_errors": before and now and {kind: now[kind] - before[kind] for kind in now},
        }


def describe(report: dict[str, Any]) -> list[str]:
    lines = [
        f"Soaked for {report['minutes']:.1f} minutes: {report['launches']:,} passes in bursts."
    ]
    if short := report["bursts_out_of_memory"]:
        lines.append(f"Bursts that ran out of memory, and were not judged: {short:,}.")
    if (free := report["least_free_gpu_bytes"]) is not None:
        lines.append(f"Free GPU memory went down to {free >> 20:,} MiB.")
    for backend, memory in report["host_memory"].items():
        peak, growth = memory["peak"] >> 20, memory["growth"] >> 20
        lines.append(f"Host memory of {backend}: up to {peak:,} MiB, after growing by {growth:,}.")
    ecc = report["new_ecc_errors"]
    counts = ecc and f"{ecc['corrected']} corrected, {ecc['uncorrected']} uncorrected"
    return [*lines, f"New ECC errors: {counts or 'unknown, as there are no counters'}."]
