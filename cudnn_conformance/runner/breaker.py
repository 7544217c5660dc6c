"""Noticing that everything fails the same way, so that the run can stop early."""

from collections import Counter
from dataclasses import replace

from ..checks import Check
from ..doctor import diagnose_backend
from ..ops import OPS, parse_case
from ..records import Identity, Record, leading_failure
from ..summary.findings import headline
from ..workers.messages import Ping
from ..workers.worker import StartError
from .runner import Runner

STREAK = 3


def cause_of(record: Record) -> Identity | None:
    """None if it ran out of memory."""
    return leading_failure(record).identity if record.failed else None


class Breaker:
    """A real defect can fail many cases in a row too. So a tiny sound case has the last word."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.streaks: dict[str, Counter[tuple[str, Identity | None]]] = {}
        self.given_up: set[tuple[str, str]] = set()  # backend and op
        self.stopped = False
        self.diagnoses: list[str] = []

    def note(self, check: Check, record: Record) -> None:
        try:
            if self.runner.start_error:
                raise self.runner.start_error
            if record.engines is not None:
                return  # an engine that always fails is no reason to skip the others
            if self.ends_a_streak(record) and self.canary_fails_alike(check, record):
                self.give_up(record)
        except StartError as error:
            self.stop(record.backend, str(error))

    def give_up(self, record: Record) -> None:
        """On that op alone, as long as the backend does anything else."""
        what = "out of memory" if record.out_of_memory else headline(leading_failure(record))
        cause = f"every {record.suite} case fails the same way, even a tiny one: {what}"
        cause += f"\n{(record.reason or '').splitlines()[0]}"
        is_first = all(backend != record.backend for backend, _ in self.given_up)
        self.given_up.add((record.backend, record.suite))
        worker = self.runner.pool.worker(record.backend)
        if is_first and worker.ask(Ping(), self.runner.context.timeout) is True:
            self.diagnose(record.backend, f"Skipped the rest of this op: {cause}")
        else:
            self.stop(record.backend, cause)

    def stop(self, backend: str, cause: str) -> None:
        self.stopped = True
        self.diagnose(backend, f"Stopped early: {cause}")

    def ends_a_streak(self, record: Record) -> bool:
        always_fails = record.failures == record.attempts and not record.known
        if not (always_fails or record.out_of_memory) or record.suite not in OPS:
            self.streaks.pop(record.backend, None)
            return False
        streak = self.streaks.setdefault(record.backend, Counter())
        streak[cause := (record.suite, cause_of(record))] += 1
        return streak[cause] % STREAK == 0

    def canary_fails_alike(self, check: Check, record: Record) -> bool:
        canary = replace(check, case=parse_case(OPS[record.suite].canary))
        tally = self.runner.tally_for(canary, record.backend)
        self.runner.attempt(tally)
        tiny = self.runner.record(tally)
        # Another shape may run another engine, so any wrong result counts as alike.
        both_wrong = tiny.verdict == record.verdict == "mismatch"
        is_stuck = tiny.failed or tiny.out_of_memory
        return both_wrong or (is_stuck and cause_of(tiny) == cause_of(record))

    def diagnose(self, backend: str, cause: str) -> None:
        self.runner.pool.close()
        advice = diagnose_backend(backend) if self.runner.context.gpu else []
        self.diagnoses.append("\n".join([cause, *advice]))
