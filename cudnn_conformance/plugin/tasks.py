"""`shrink` and `repro`: pytest runs that collect one test, and work on it instead of running it."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytest

from ..cases import Case
from ..checks import Check
from ..checks.direct import EngineCheck
from ..checks.judge import Judgement
from ..checks.saved import SavedCallCheck
from ..host.terminal import printable
from ..numerics.verdicts import Verdict
from ..ops.saved_calls import SavedCall, write_call
from ..records.failures import leading_failure
from ..records.folder import new_folder
from ..records.schema import Record
from ..repro.script import NoScript
from ..runner.shrinking import shrink
from ..summary.findings import headline
from ..workers.worker import StartError
from .planning import test_of
from .session import ConformanceSession


class Task(ABC):
    most_cases = 1
    check: Check
    backend: str
    judgement: Judgement  # the latest

    def __init__(self, session: ConformanceSession, name: str) -> None:
        self.session, self.options, self.name = session, session.options, name

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        tests = list(filter(None, map(test_of, session.items)))
        cases = len(set(self.options.cases))
        variants = dict.fromkeys(check.variant for check, _ in tests)
        if cases == 1 and len(variants) > 1:
            named = ", ".join("-".join(variant) for variant in variants)
            raise pytest.UsageError(f"{self.name} takes one variant; choose with -k from {named}")
        if len(tests) != cases or cases > self.most_cases:
            raise pytest.UsageError(f"{self.name} takes one case and one backend")
        try:
            for self.check, self.backend in tests[:-1]:
                self.precede_with(self.check)
            self.check, self.backend = tests[-1]
            record = self.until_it_fails(self.check)
            if self.options.engines and record.failed_engines:
                record = self.pinned_to_a_failure(record)
            if record.verdict == Verdict.UNSUPPORTED:
                raise pytest.UsageError(f"{self.backend} cannot run this case: {record.reason}")
            self.work_on(record, session)
        except (StartError, NoScript, OSError) as error:
            raise pytest.UsageError(str(error)) from None
        return True

    @abstractmethod
    def work_on(self, record: Record, session: pytest.Session) -> None: ...

    def precede_with(self, check: Check) -> None:
        self.until_it_fails(check)

    def until_it_fails(self, check: Check) -> Record:
        runner = self.session.runner
        tally = runner.tally_for(check, self.backend)
        while tally.attempts < runner.least_attempts and not tally.failures:
            if runner.attempt(tally)[0].verdict is Verdict.UNSUPPORTED:
                break
        self.judgement = tally.telling
        return runner.record(tally)

    def pinned_to_a_failure(self, record: Record) -> Record:
        if not (isinstance(self.check, EngineCheck) and (pin := leading_failure(record).pin)):
            return record
        tell(f"Going on with --engine {pin}.")
        self.check = replace(self.check, scope=pin)
        return self.until_it_fails(self.check)


class Shrink(Task):
    def work_on(self, record: Record, session: pytest.Session) -> None:
        if not record.failed:
            tried = f"{record.attempts} attempts" if record.attempts > 1 else "1 attempt"
            tell(f"{record.case} did not fail in {tried}; --repeat N tries each shape N times.")
            session.testsfailed = 1
            return
        failure = leading_failure(record)
        tell(f"Shrinking: {headline(failure)}")

        def fails_alike(check: Check) -> bool:
            """Another known defect may show in the same way, on smaller shapes."""
            issues = (None, failure.symptoms[0].known)
            symptoms = self.until_it_fails(check).symptoms
            return any(s.identity == failure.identity and s.known in issues for s in symptoms)

        def fails_alone(check: Check) -> bool:
            """An earlier failure may have spoilt the worker."""
            self.session.pool.close()
            return fails_alike(check)

        smallest, finished = self.search(fails_alike)
        if smallest is not self.check and not fails_alone(smallest):
            smallest, finished = self.search(fails_alone)
        if not finished:
            tell("The time ran out, so a smaller case may fail too; --search-budget gives more.")
        if isinstance(smallest, SavedCallCheck) and smallest is not self.check:
            tell(f"Its values are in {self.saved_beside(smallest.call)}")
        print(smallest.case, flush=True)

    def search(self, fails: Callable[[Check], bool]) -> tuple[Check, bool]:
        failing = self.check

        def can_fail(case: Case) -> bool:
            nonlocal failing
            found = next(filter(fails, failing.on_smaller(case)), None)
            failing = found or failing
            return found is not None

        _, finished = shrink(failing.case, can_fail, self.options.search_budget, tell)
        return failing, finished

    def saved_beside(self, call: SavedCall) -> Path:
        original = Path(str(self.options.tensors)).resolve()
        folder = new_folder(original.parent, f"{original.name}-shrunk")
        folder.chmod(0o700)
        write_call(folder, replace(call, facts={"shrunk_from": self.check.case.id}), {})
        return folder


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
