"""The attempts of one test, and the record that they add up to."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from ..backends import BACKENDS
from ..checks import Check
from ..judging.judge import Judgement
from ..results.records import Record, Verdict, distinct_engines, figure
from ..workers.worker import Worker


class Tally:
    def __init__(self, check: Check, backend: str, deterministic: bool) -> None:
        self.check, self.backend = check, backend
        self.must_repeat = deterministic and BACKENDS[backend].promises_determinism(check.case)
        self.attempts = self.failures = 0
        self.history: list[dict[str, Any]] = []
        self.telling = Judgement()  # the first attempt that failed, or else the first that counts
        self.library: str | None = None
        self.share_of_bound: dict[str, float] = {}
        self.failures_by_kind: Counter[str] = Counter()
        self.first_checksums: dict[tuple[str, str, str], bytes] = {}
        self.repeatable: bool | None = None

    def add(self, judgement: Judgement, worker: Worker, most_alike: int | None = None) -> None:
        """With `most_alike`, the history takes the first attempt and so many of each failure."""
        self.compare_bits(judgement)
        if self.attempts == 0 or (judgement.failed and self.failures == 0):
            self.telling = judgement
            self.library = worker.framework.cudnn_path if worker.framework else None
        self.attempts += 1
        self.failures += judgement.failed
        for name, share in judgement.share_of_bound.items():
            self.share_of_bound[name] = max(share, self.share_of_bound.get(name, 0))
        status = judgement.fault.status if judgement.fault else None
        kind = f"{judgement.verdict} {status} {judgement.failed_passes} {failed_engines(judgement)}"
        self.failures_by_kind[kind] += judgement.failed
        is_news = most_alike is None or 0 < self.failures_by_kind[kind] <= most_alike
        if is_news or self.attempts == 1:
            self.note(judgement, worker)

    def note(self, judgement: Judgement, worker: Worker) -> None:
        """Keep an attempt in the history, without counting it."""
        fault = judgement.fault
        free = fault.free_gpu_bytes if fault else None
        if judgement.failed and not fault and worker.gpu:
            free = worker.gpu.free_bytes()
        self.history.append(
            {
                "verdict": judgement.verdict.value,
                "worker": worker.process.pid,
                "reason": judgement.reasons[0] if judgement.failed else None,
                "passes": judgement.failed_passes,
                "engines": failed_engines(judgement),
                **judgement.fault_keys,
                "free_gpu_bytes": free,
                "out_of_memory": judgement.out_of_memory,
            }
        )

    def compare_bits(self, judgement: Judgement) -> None:
        for key, checksums in judgement.checksums.items():
            for checksum in checksums:
                if key not in self.first_checksums:
                    self.first_checksums[key] = checksum
                elif checksum == self.first_checksums[key]:
                    self.repeatable = self.repeatable is not False
                else:
                    self.repeatable = False
                    if self.must_repeat and not judgement.fault:
                        judgement.fail_as_changed(*key)

    def record(self, **keys: Any) -> Record:
        judgement = self.telling
        calls = [call for calls in judgement.calls.values() for call in calls]
        sometimes = 0 < self.failures < self.attempts
        return Record(
            suite=self.check.suite,
            case=self.check.name,
            backend=self.backend,
            verdict=(Verdict.INTERMITTENT if sometimes else judgement.verdict).value,
            reason="\n".join(judgement.reasons) or None,
            status=judgement.fault.status if judgement.fault else None,
            cudnn=all(judgement.proven.get(name) for name in self.check.case.main_passes),
            library={"version": calls[0].version, "path": self.library} if calls else None,
            passes={name: pass_keys(judgement, name) for name in judgement.calls},
            share_of_bound={name: figure(share) for name, share in self.share_of_bound.items()},
            allowances=judgement.allowances,
            sampled=self.check.sampled if judgement.share_of_bound else None,
            failed_engines=distinct_engines(self.history),
            engines=judgement.coverage,
            selection=judgement.selection,
            timing=judgement.timing,
            repeatable=self.repeatable,
            attempts=self.attempts,
            failures=self.failures,
            history=self.history,
            **keys,
        )


def failed_engines(judgement: Judgement) -> list[dict[str, Any]]:
    if judgement.coverage is not None:
        return [keys for _, keys in judgement.failed_engines]
    calls = (call for name in judgement.failed_passes for call in judgement.calls.get(name, []))
    return [{"pass": call.operation, "engine": call.engine} for call in calls]


def pass_keys(judgement: Judgement, name: str) -> dict[str, Any]:
    calls = [
        {key: value for key, value in asdict(call).items() if key not in ("op", "version")}
        for call in judgement.calls[name]
    ]
    return {"cudnn": judgement.proven[name], "calls": calls}
