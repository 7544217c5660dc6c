"""Interleaving cases in bursts of launches, with little GPU memory left free."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..backends.common import CACHED_CASES
from ..cases import is_folded
from ..checks import Check, Judgement
from ..checks.judge import judge
from ..numerics import Fill, Trial, Verdict
from ..workers import ballast
from ..workers.messages import Burst, Execution, Fault, Invocation, Job, Progress
from ..workers.worker import Worker
from .breaker import Breaker
from .culprit import Search
from .tally import Tally
from .watch import Watch

BURSTS_PER_BATCH = 8
JOBS_PER_BURST = 16
BURST_BYTES = 2**28
HEADROOM = 2**28
KEPT_ALIKE = 100


class Subject:
    """One test of the soak."""

    def __init__(self, tally: Tally) -> None:
        self.check, self.tally = tally.check, tally
        self.proof = Judgement()  # what cuDNN logged when the case last ran alone
        self.search: Search | None = None
        self.retired = False  # it is unsupported, it hung, or it always fails


class Soak:
    def __init__(
        self,
        breaker: Breaker,
        tests: Sequence[tuple[Check, str]],
        on_failure: Callable[[Tally], None],
    ) -> None:
        runner = breaker.runner
        self.runner, self.context, self.breaker = runner, runner.context, breaker
        self.on_failure = on_failure
        self.subjects = {test: Subject(runner.tally_for(*test)) for test in tests}
        self.random = random.Random(self.context.seed)
        self.watch = Watch(self.context.gpu)
        self.headroom, self.launches, self.began = HEADROOM, 0, time.monotonic()
        self.bursts_out_of_memory = 0

    def run(self, minutes: float) -> None:
        self.deadline = self.began + 60 * minutes
        for batch in self.batches():
            if self.is_over:
                break
            if sound := [subject for subject in batch if self.run_alone(subject)]:
                self.stress(sound)

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self.deadline or self.breaker.stopped

    def report(self) -> dict[str, Any]:
        minutes = round((time.monotonic() - self.began) / 60, 2)
        counts = {"launches": self.launches, "bursts_out_of_memory": self.bursts_out_of_memory}
        return {"minutes": minutes, **counts, **self.watch.report()}

    def batches(self) -> Iterator[list[Subject]]:
        """Lap after lap over all tests, in batches that share a worker."""
        while True:
            subjects = [subject for subject in self.subjects.values() if not subject.retired]
            if not subjects:
                return
            self.random.shuffle(subjects)
            filling: dict[Any, list[Subject]] = {}
            for subject in subjects:
                key = self.runner.pool.key(subject.tally.backend, subject.check.case)
                batch = filling.setdefault(key, [])
                batch.append(subject)
                if len(batch) == CACHED_CASES or bytes_of(batch) > BURST_BYTES:
                    yield filling.pop(key)
            yield from filling.values()

    def run_alone(self, subject: Subject) -> bool:
        """Warms the case up, and hears which engines it takes. Says whether to stress it."""
        check, backend = subject.check, subject.tally.backend
        subject.retired = (backend, check.suite) in self.breaker.given_up
        if self.is_over or subject.retired:
            return False
        earlier = list(self.runner.worker_for(check, backend).history)
        judgement, worker = self.attempt(subject)
        if judgement.failed and judgement.verdict is not Verdict.TIMEOUT:
            judgement = self.look_into(subject, judgement, worker, earlier)
        subject.proof = judgement
        subject.retired |= judgement.verdict in (Verdict.UNSUPPORTED, Verdict.TIMEOUT)
        if subject.retired:
            self.breaker.note(check, self.runner.record(subject.tally))
        return judgement.fault is None and not subject.retired

    def attempt(self, subject: Subject) -> tuple[Judgement, Worker]:
        tally = subject.tally
        if tally.attempts:
            judgement, worker = self.runner.attempt_once(subject.check, tally.backend)
            self.count(subject, judgement, worker)
        else:
            judgement, worker = self.runner.attempt(tally)
            if judgement.failed:
                self.on_failure(tally)
        return judgement, worker

    def look_into(
        self, subject: Subject, failure: Judgement, worker: Worker, earlier: list[Check]
    ) -> Judgement:
        """A fresh worker tells a case that always fails from the victim of another."""
        tally = subject.tally
        if failure.out_of_memory or self.runner.record(tally).known:
            return failure
        worker.close()
        alone, _ = self.attempt(subject)
        subject.retired = tally.failures == tally.attempts
        if not alone.failed and earlier and not (subject.search and subject.search.culprit):
            distinct = list(dict.fromkeys(reversed(earlier)))[::-1]
            subject.search = self.runner.search(subject.check, tally.backend, distinct, failure)
        return alone

    def stress(self, batch: list[Subject]) -> None:
        worker = self.runner.worker_for(batch[0].check, batch[0].tally.backend)
        trials = {subject: self.two_trials(subject) for subject in batch}
        copies = max(1, min(JOBS_PER_BURST // len(batch), BURST_BYTES // bytes_of(batch)))
        for number in range(BURSTS_PER_BATCH):
            if number == 1:  # the first burst lets the framework's allocator grow
                self.squeeze(worker, self.headroom)
            if not worker.closed:
                self.burst(worker, batch * copies, trials)
            if worker.closed:
                return
            if self.is_over:
                break
        self.squeeze(worker, None)
        self.watch.sample(worker)

    def two_trials(self, subject: Subject) -> tuple[Trial, ...]:
        return tuple(t for t in subject.check.trials(self.context) if t.fill is not Fill.THIN)[:2]

    def squeeze(self, worker: Worker, headroom: int | None) -> None:
        if self.context.gpu:
            request = Invocation(ballast.__name__, "leave_free", (headroom,))
            if isinstance(free := worker.ask(request, self.context.timeout), int):
                self.watch.saw_free(free)
            else:
                worker.close()

    def burst(
        self, worker: Worker, subjects: list[Subject], trials: dict[Subject, tuple[Trial, ...]]
    ) -> None:
        jobs = [Job(s.check.case, [trial.inputs for trial in trials[s]]) for s in subjects]
        request = Burst(jobs, self.random.getrandbits(32))
        timeout = sum(self.context.for_case(job.case).timeout for job in jobs)
        answers, fault = worker.request(request, timeout)
        if fault:
            progress = [Progress(0, "fwd"), *(a for a in answers if isinstance(a, Progress))]
            self.blame(subjects, progress[-1], fault, worker)
            return
        for subject, passes in zip(subjects, answers[-1], strict=True):
            self.launches += len(passes)
            heard = Execution([replace(p, calls=subject.proof.calls[p.name]) for p in passes])
            judgement = judge(subject.check.case, trials[subject], heard, bool(self.context.gpu))
            self.count(subject, judgement, worker)

    def blame(self, subjects: list[Subject], at: Progress, fault: Fault, worker: Worker) -> None:
        worker.close()
        if fault.out_of_memory:
            self.bursts_out_of_memory += 1
            subjects[at.job].tally.excused_allocations += 1
            if not any(is_folded(subject.check.case) for subject in subjects):
                self.headroom *= 2  # the squeeze was too tight, which is no fault of cuDNN's
            return
        subject = subjects[at.job]
        # Launches are asynchronous, so the call that reports a fault may not have caused it.
        others = sorted({other.check.name for other in subjects} - {subject.check.name})
        verdict = Verdict.ERROR if fault.verdict is Verdict.UNSUPPORTED else fault.verdict
        judgement = Judgement()
        judgement.end_with(replace(fault, verdict=verdict), at.pass_name)
        judgement.reasons += [f"Also in flight: {', '.join(others)}"] * bool(others)
        self.count(subject, judgement, worker)
        subject.retired = verdict is Verdict.TIMEOUT

    def count(self, subject: Subject, judgement: Judgement, worker: Worker) -> None:
        tally = subject.tally
        if judgement.out_of_memory:
            tally.excused_allocations += 1
            return
        kept = len(tally.history)
        tally.add(judgement, worker, most_alike=KEPT_ALIKE)
        if len(tally.history) > kept:
            self.on_failure(tally)


def bytes_of(batch: Sequence[Subject]) -> int:
    return sum(subject.check.case.least_bytes for subject in batch)
