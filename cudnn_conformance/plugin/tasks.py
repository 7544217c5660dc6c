"""`shrink` and `repro`: pytest runs that collect one test, and work on it instead of running it."""

import platform
import sys
from collections.abc import Iterator
from dataclasses import replace

import pytest

from .. import __version__
from ..backends import BACKENDS
from ..cases import Case
from ..checks import Check
from ..checks.direct import EngineCheck, MemoryCheck
from ..checks.judge import Judgement
from ..checks.sweeping import memories
from ..host.privacy import anonymous
from ..host.terminal import printable
from ..libcudnn.discovery import SONAME
from ..numerics.verdicts import Verdict
from ..ops.conv.algorithms import algorithm_of
from ..records.failures import leading_failure
from ..records.schema import Record
from ..repro import ScriptRequest, write_script
from ..runner.shrinking import shrink
from ..summary.findings import headline
from ..summary.text import explanation
from ..workers.worker import StartError
from .planning import test_of
from .session import ConformanceSession

LOADING_SECONDS = 15  # in a script, the first attempt also loads the libraries


class Task:
    check: Check
    backend: str
    judgement: Judgement  # the latest

    def __init__(self, session: ConformanceSession, name: str) -> None:
        self.session, self.options, self.name = session, session.options, name

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        tests = list(filter(None, map(test_of, session.items)))
        if len(tests) != 1:
            raise pytest.UsageError(f"{self.name} takes one case and one backend")
        self.check, self.backend = tests[0]
        try:
            record = self.until_it_fails(self.check.case)
            if self.options.engines and record.failed_engines:
                record = self.pinned_to_a_failure(record)
            if record.verdict == Verdict.UNSUPPORTED:
                raise pytest.UsageError(f"{self.backend} cannot run this case: {record.reason}")
            {"shrink": self.shrink, "repro": self.repro}[self.name](record, session)
        except StartError as error:
            raise pytest.UsageError(str(error)) from None
        return True

    def until_it_fails(self, case: Case) -> Record:
        runner = self.session.runner
        tally = runner.tally_for(replace(self.check, case=case), self.backend)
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
        return self.until_it_fails(self.check.case)

    def shrink(self, record: Record, session: pytest.Session) -> None:
        if not record.failed:
            tried = f"{record.attempts} attempts" if record.attempts > 1 else "1 attempt"
            tell(f"{record.case} did not fail in {tried}; --repeat N tries each shape N times.")
            session.testsfailed = 1
            return
        failure = leading_failure(record)
        tell(f"Shrinking: {headline(failure)}")

        def fails_alike(case: Case) -> bool:
            return any(s.identity == failure.identity for s in self.until_it_fails(case).symptoms)

        def fails_alone(case: Case) -> bool:
            """An earlier failure may have spoilt the worker."""
            self.session.pool.close()
            return fails_alike(case)

        original, budget = self.check.case, self.options.search_budget
        smallest, finished = shrink(original, fails_alike, budget)
        if smallest != original and not fails_alone(smallest):
            smallest, finished = shrink(original, fails_alone, budget)
        if not finished:
            tell("The time ran out, so a smaller case may fail too; --search-budget gives more.")
        print(smallest, flush=True)

    def repro(self, record: Record, session: pytest.Session) -> None:
        if not record.failed:
            tell(f"{record.case} passes here, so the script will too.")
        settings = self.session.pool.settings
        promised = BACKENDS[self.backend].promises_determinism(self.check.case)
        request = ScriptRequest(
            case=self.check.case,
            reference=self.check.reference,
            backend_module=BACKENDS[self.backend].module,
            settings=replace(settings, deterministic=settings.deterministic and promised),
            seed=self.options.seed,
            repeat=self.session.runner.least_attempts,
            timeout=self.options.case_timeout + LOADING_SECONDS,
            algorithms={name: algorithm_of(own) for name, own in self.judgement.calls.items()},
            comment=[*map(anonymous, self.comment_on(record))],
        )
        print(write_script(self.as_it_ran(request)), end="", flush=True)

    def comment_on(self, record: Record) -> Iterator[str]:
        """A script is made to be passed on, so it has neither the worker's output nor the host."""
        outcome = explanation(record, stderr=False) if record.failed else f"{record.case} passed."
        yield from (outcome, "")
        lineup = self.session.lineup
        if gpu := lineup.gpu:
            yield f"GPU: {gpu.model}, compute capability {gpu.capability}, driver {gpu.driver}"
        for name, own in lineup.frameworks.items():
            yield f"{name} {own.version}: {f'cuDNN {own.cudnn_version}' if gpu else 'CPU kernels'}"
        if self.options.cudnn:
            yield f"To run on that cuDNN, name its {SONAME} in LD_PRELOAD."
        yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
        yield f"Written by cudnn-conformance {__version__}"

    def as_it_ran(self, request: ScriptRequest) -> ScriptRequest:
        """In the same memory and, after a sweep, on the first configuration that failed."""
        check, judgement = self.check, self.judgement
        if not isinstance(check, MemoryCheck):
            return request
        fills = len(check.trials(self.session.runner.context))
        if not isinstance(check, EngineCheck):
            return replace(request, memories=[check.memory] * fills)
        engines = [*(engine for engine, _ in judgement.failed_engines), *judgement.algorithms]
        if not engines:
            raise pytest.UsageError("it failed before any engine ran; leave the engine out")
        return replace(
            request,
            case=check.swept_case,
            algorithms=dict.fromkeys(check.case.passes, judgement.algorithms[engines[0]]),
            trials=check.puzzle.make_trials,
            memories=memories(check.case, check.memory, fills),
            engine=engines[0],
        )


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
