"""Keeping every worker busy with its next test, while this process judges another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from ..checks import Check, Context
from ..checks.base import twice_if_one
from ..workers.messages import Job
from ..workers.pool import WorkerPool
from ..workers.worker import Worker
from .compiling import Compiler, is_small


@dataclass
class HeadStarts:
    pool: WorkerPool
    context: Context
    compiler: Compiler
    runs_as_usual: Callable[[Check], bool]

    def give(self, tests: Iterator[tuple[Check, str]], is_one_attempt: bool) -> None:
        """`tests` begins with the one at hand. Its worker goes on as soon as it has answered."""
        timeout, seen = self.context.timeout, list[str]()
        for check, backend in islice(tests, len(self.pool.workers) + 1):
            if self.pool.find or not check.is_one_job or not is_small(check.case):
                return  # it may time engines, or need the card's memory
            worker = self.pool.workers.get(self.pool.key(backend, check.case, check.worker_module))
            if not seen:
                at_hand = worker
            elif worker and (job := self.job_of(check, worker)):
                if backend not in seen and worker.is_idle:
                    worker.begin(job, timeout)
                elif worker is at_hand and seen == [backend] and is_one_attempt:
                    worker.following = job
            seen.append(backend)

    def job_of(self, check: Check, worker: Worker) -> Job | None:
        """If it is ready to go."""
        if worker.backend.compiles and not self.compiler.has_ready(worker, check.case):
            return None
        trials = check.puzzle and self.context.solver.at_hand(check.puzzle, self.context.seed)
        return check.job(twice_if_one(trials)) if trials and self.runs_as_usual(check) else None
