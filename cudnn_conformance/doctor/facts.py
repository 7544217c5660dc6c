"""What was seen, without any judgement. docs/install.md describes the keys."""

from dataclasses import dataclass, field

from ..host.gpus import Gpu
from ..numerics import SOUND, Verdict


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    folder: str  # of its libraries
    intact: bool  # false once another wheel has overwritten or removed them


@dataclass(frozen=True)
class Machine:
    gpu: Gpu | None = None
    why_no_gpu: str | None = None
    driver_cuda: str | None = None  # the newest CUDA that the driver runs
    wheels: list[Wheel] = field(default_factory=list)  # of cuDNN, in the order of sys.path
    wheel_libraries: dict[str, str] = field(default_factory=dict)  # the folder of each, by name
    variables: dict[str, str] = field(default_factory=dict)
    library_path: list[str] = field(default_factory=list)  # LD_LIBRARY_PATH, links resolved


@dataclass(frozen=True)
class CaseResult:
    case: str
    verdict: str
    reason: str | None = None

    @property
    def failed(self) -> bool:
        return self.verdict not in SOUND


@dataclass(frozen=True)
class Trial:
    """The run of one tiny case per op."""

    results: dict[str, CaseResult]
    stopped: str | None = None  # why some have no result

    @property
    def proves_cudnn(self) -> bool:
        conv = self.results.get("conv")
        failed = self.stopped or any(result.failed for result in self.results.values())
        return not failed and conv is not None and conv.verdict == Verdict.PASS


@dataclass(frozen=True)
class Installation:
    """One framework. What the inspection did not reach stays None."""

    name: str
    version: str | None = None
    gpu_build: bool | None = None
    built_for_cuda: str | None = None
    built_for_cudnn: str | None = None
    gpus: int | None = None
    cudnn_version: str | None = None
    cudnn_path: str | None = None
    cudnn_cuda: str | None = None
    version_checks: dict[str, int] = field(default_factory=dict)  # the status, by sub-library
    mapped: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # by step
    log: str = ""
    trial: Trial | None = None

    @property
    def starts(self) -> bool:
        return bool(self.gpus) and "start" not in self.errors

    @property
    def works(self) -> bool:
        return self.trial is not None and self.trial.proves_cudnn
