"""Letting the other backends begin their next tests, while one has its turn."""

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

    def give(self, tests: Iterator[tuple[Check, str]]) -> None:
        """`tests` begins with the one at hand. Each worker still does one at a time."""
        taken: set[str] = set()
        for check, backend in islice(tests, len(self.pool.workers)):
            if self.pool.find or not check.is_one_job or not is_small(check.case):
                return  # it may time engines, or need the card's memory
            worker = self.pool.workers.get(self.pool.key(backend, check.case, check.worker_module))
            is_its_next = taken and backend not in taken
            if is_its_next and worker and worker.is_idle and (job := self.job_of(check, worker)):
                worker.begin(job, self.context.timeout)
            taken.add(backend)

    def job_of(self, check: Check, worker: Worker) -> Job | None:
        """If it is ready to go."""
        if worker.backend.compiles and not self.compiler.has_ready(worker, check.case):
            return None
        trials = check.puzzle and self.context.solver.at_hand(check.puzzle, self.context.seed)
        return check.job(twice_if_one(trials)) if trials and self.runs_as_usual(check) else None
