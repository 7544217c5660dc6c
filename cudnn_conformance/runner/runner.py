"""One test from end to end: its attempts, its retries and its record."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from ..backends import BACKENDS
from ..checks import Check, Context, Judgement
from ..checks.admission import why_not_here
from ..checks.judge import judge_fault
from ..numerics import Verdict
from ..records import Record, schema
from ..records.known import KnownIssues
from ..workers.card import Card, Postponed
from ..workers.pool import WorkerPool
from ..workers.worker import StartError, Worker
from .compiling import Compiler
from .culprit import OutOfTime, Search, find_culprit
from .head_starts import HeadStarts
from .tally import Tally

SAME_WORKER_RETRIES = 2
LEAST_ATTEMPTS_OF_A_FAILURE = 3
LARGE_SHARE = 32  # a case is large if it takes more than one in so many of the card's bytes


@dataclass
class Runner:
    pool: WorkerPool
    card: Card
    context: Context
    known: KnownIssues
    origin_of: Callable[[Check], str]
    variant: str
    repeat: int
    search_seconds: float  # what is left for finding culprits
    compiler: Compiler
    postponed: dict[tuple[Check, str], Tally] = field(default_factory=dict, init=False)
    start_error: StartError | None = field(default=None, init=False)
    interrupted: Record | None = field(default=None, init=False)  # a failure seen before Ctrl-C

    @property
    def least_attempts(self) -> int:
        return max(self.repeat, 2 if self.pool.deterministic else 1)

    def worker_for(self, check: Check, backend: str) -> Worker:
        return self.pool.worker(backend, check.case, check.worker_module)

    def why_not(self, check: Check) -> str | None:
        patience = self.context.timeout if check.puzzle else math.inf  # a timing solves nothing
        return why_not_here(check.case, self.context.gpu, patience)

    def tally_for(self, check: Check, backend: str) -> Tally:
        return Tally(check, backend, self.pool.deterministic)

    def look_ahead(self, backend: str, tests: Callable[[], Iterator[tuple[Check, str]]]) -> None:
        """`tests` gives the one at hand, and those that will follow it."""
        puzzles = (puzzle for check, _ in tests() if (puzzle := check.puzzle))
        self.context.solver.expect(puzzles, self.context.seed)
        check, _ = next(tests())
        # Timing the engines of one case would disturb that of the others.
        if BACKENDS[backend].compiles and check.may_be_compiled_ahead and not self.pool.find:
            cases = (c.case for c, name in tests() if name == backend and c.may_be_compiled_ahead)
            worker = self.worker_for(check, backend)
            self.compiler.compile_ahead(worker, cases, self.context.timeout)
        if self.context.solver.cores > 1:
            starts = HeadStarts(self.pool, self.context, self.compiler, self.runs_as_usual)
            starts.give(tests())

    def runs_as_usual(self, check: Check) -> bool:
        return not (self.is_large(check) or self.why_not(check))

    def is_large(self, check: Check) -> bool:
        card_bytes = self.context.gpu.memory_bytes if self.context.gpu else 0
        return 0 < card_bytes / LARGE_SHARE < check.case.least_bytes

    def run(self, check: Check, backend: str) -> Record:
        self.worker_for(check, backend).ready()
        if not self.is_large(check) or self.why_not(check):
            return self.run_to_a_record(check, backend)
        if check.puzzle:  # while the card may still be another process's
            self.context.solver.trials(check.puzzle, self.context.seed)
        with self.card.with_room():
            record = self.run_to_a_record(check, backend)
            self.worker_for(check, backend).close()  # a framework never gives memory back
        return record

    def run_to_a_record(self, check: Check, backend: str) -> Record:
        worker = self.worker_for(check, backend)
        earlier, began = list(worker.history), time.monotonic()
        tally = self.postponed.pop((check, backend), None) or self.tally_for(check, backend)
        search = None
        try:
            passed_alone = self.make_attempts(tally)
            if tally.telling.culprit:
                search = Search("it fails after its twin, and passes alone", tally.telling.culprit)
            elif passed_alone and earlier:
                search = self.search(check, backend, earlier, tally.telling)
        except StartError as error:
            if not tally.attempts:
                raise
            self.start_error = error  # the failure that broke the machine keeps its record
        except Postponed:
            self.postponed[check, backend] = tally
            raise
        except KeyboardInterrupt:
            self.interrupted = self.record(tally) if tally.failures else None
            raise
        for own in self.pool.workers.values():
            if own.has_raised or (own is worker and own.is_overgrown):
                own.close()
        return self.record(tally, time.monotonic() - began, search)

    def make_attempts(self, tally: Tally) -> bool:
        """Says whether the first attempt failed, and the first in a fresh worker passed."""
        wanted = self.least_attempts
        suspect: Worker | None = None  # where the first failure happened
        retries, is_known, failed_at_once = 0, False, False
        in_fresh_worker: Judgement | None = None
        while tally.attempts < wanted or (suspect and not is_known and not in_fresh_worker):
            judgement, worker = self.attempt(tally)
            if judgement.verdict in (Verdict.TIMEOUT, Verdict.UNSUPPORTED):
                break
            if suspect is None and judgement.failed:
                suspect, failed_at_once = worker, tally.attempts == 1
                is_known = self.record(tally).known is not None
                wanted = max(wanted, LEAST_ATTEMPTS_OF_A_FAILURE)
            elif worker is suspect:
                retries += 1
                if retries == SAME_WORKER_RETRIES and not is_known:
                    worker.close()
            elif suspect:
                in_fresh_worker = in_fresh_worker or judgement
        return failed_at_once and in_fresh_worker is not None and not in_fresh_worker.failed

    def attempt(self, tally: Tally) -> tuple[Judgement, Worker]:
        is_retry = tally.failures and tally.attempts >= self.least_attempts
        self.card.may_postpone &= not tally.failures  # its retries must follow at once
        check = tally.check.retry_after(tally.telling) if is_retry else tally.check
        judgement, worker = self.attempt_once(check, tally.backend)

        def fits() -> bool:
            nonlocal judgement, worker
            tally.note(as_too_small(judgement), worker)
            judgement, worker = self.attempt_once(check, tally.backend)
            return not judgement.out_of_memory

        try:
            if judgement.out_of_memory:
                self.card.make_room(fits)
        except Postponed:
            tally.note(as_too_small(judgement), worker)
            raise
        judgement = as_too_small(judgement) if judgement.out_of_memory else judgement
        tally.add(judgement, worker)
        return judgement, worker

    def attempt_once(self, check: Check, backend: str) -> tuple[Judgement, Worker]:
        """Leaves the worker open only if it can still run a case."""
        worker = self.worker_for(check, backend)
        if worker.history[-1:] != [check]:
            worker.history.append(check)
        if reason := self.why_not(check):
            judgement = Judgement(Verdict.UNSUPPORTED, [reason])
        elif fault := self.compiler.faults.pop((check.case, backend), None):
            judge_fault(fault, "fwd", judgement := Judgement())
        else:
            judgement = check.attempt(worker, self.context.for_case(check.case))
        if judgement.verdict is Verdict.ERROR:
            worker.close_if_broken(self.context.timeout)
        return judgement, worker

    def search(self, check: Check, backend: str, earlier: list[Check], seen: Judgement) -> Search:
        deadline = time.monotonic() + self.search_seconds

        def fails_after(others: Sequence[Check]) -> bool:
            with closing(self.pool.spare(backend, check.worker_module)) as worker:
                for replayed in (*others, check):
                    if time.monotonic() > deadline:
                        raise OutOfTime
                    if worker.closed:
                        return False
                    judgement = replayed.attempt(worker, self.context.for_case(replayed.case))
            return judgement.verdict is seen.verdict

        try:
            return find_culprit(earlier, fails_after, name=lambda suspect: suspect.name)
        finally:
            self.search_seconds = deadline - time.monotonic()

    def record(self, tally: Tally, seconds: float = 0, search: Search | None = None) -> Record:
        gpu = self.context.gpu
        record = tally.record(
            variant=tally.check.variant_in(self.variant),
            origin=self.origin_of(tally.check),
            gpu=schema.Card(gpu.model, gpu.host, gpu.index, gpu.uuid) if gpu else None,
            culprit=search.culprit if search else None,
            culprit_search=search.outcome if search else None,
            seconds=round(seconds, 3),
        )
        return self.known.annotated(record)


def as_too_small(judgement: Judgement) -> Judgement:
    reason = f"out of memory, even with the card to itself: {judgement.reasons[0].splitlines()[0]}"
    return replace(judgement, verdict=Verdict.UNSUPPORTED, reasons=[reason], symptoms=[])
