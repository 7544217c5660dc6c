"""Runs the soak before the tests, which then only report their records."""

import signal
import traceback
from collections.abc import Generator

import msgspec
import pytest

from ..host.terminal import printable
from ..records import leading_failure
from ..records.folder import now
from ..runner.soak import Soak
from ..runner.tally import Tally
from ..summary.findings import headline
from ..workers.worker import StartError
from .planning import test_of
from .recording import Recorder
from .session import ConformanceSession


class Soaker:
    def __init__(self, session: ConformanceSession, recorder: Recorder, minutes: float) -> None:
        self.session, self.recorder, self.minutes = session, recorder, minutes
        self.failed_tests = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        tests = list(filter(None, map(test_of, session.items)))
        runner, breaker = self.session.runner, self.session.breaker
        self.soak = Soak(breaker, tests, self.tell)
        self.say(f"Soaking {len(tests)} tests for {self.minutes:g} minutes. Ctrl-C ends it early.")
        # A scheduler's time limit ends it as Ctrl-C does.
        usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self.soak.run(self.minutes)
        except KeyboardInterrupt:
            self.recorder.cut_short = True
        except StartError as error:
            breaker.stop(error.backend, str(error))
        except Exception:
            self.recorder.harness_errors.append("soak")
            breaker.diagnoses.append(f"Stopped early: {traceback.format_exc()}")
        signal.signal(signal.SIGTERM, usual_handler)

        self.recorder.describe(soak=self.soak.report())
        runner.pool.close()
        self.session.soaked = {
            test: runner.record(subject.tally, search=subject.search)
            for test, subject in self.soak.subjects.items()
            if subject.tally.attempts
        }
        session.config.option.maxfail = 0  # it has had its effect, and every record must be written
        return (yield)

    def tell(self, tally: Tally) -> None:
        """Records come only at the end, so each failure is saved as it happens."""
        record = self.session.runner.record(tally)
        keys = {"suite": record.suite, "case": record.case, "backend": record.backend}
        self.recorder.journal({"time": now(), **keys, **msgspec.to_builtins(record.history[-1])})
        if tally.failures == 1 and not record.known:
            self.say(f"{now()} {headline(leading_failure(record))}: {record.case}")
            self.failed_tests += 1
            if self.failed_tests == self.session.config.option.maxfail:
                self.soak.deadline, self.recorder.cut_short = 0, True

    def say(self, line: str) -> None:
        if terminal := self.session.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(printable(line))
