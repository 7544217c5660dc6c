"""What each pytest process does: run its tests, and put each record on its report."""

import os
import tempfile
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

from ..backends import BACKENDS
from ..checks import Check, Context
from ..results.known import KnownIssues
from ..results.records import Record, Verdict
from ..results.summary import explanation
from ..running.breaker import Breaker
from ..running.runner import Runner
from ..workers.card import Card
from ..workers.pool import WorkerPool
from ..workers.worker import StartError
from .lineup import Lineup, candidates, settle
from .options import Options
from .planning import Planner

SESSION = pytest.StashKey["ConformanceSession"]()
RECORD = pytest.StashKey[Record]()
CASES_PER_CHUNK = 8


class ConformanceSession:
    lineup: Lineup
    runner: Runner

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.config, self.options = config, options
        self.handed: dict[str, Any] | None = getattr(config, "workerinput", None)
        self.pool = WorkerPool(options.deterministic, find=options.select == "find")
        self.soaked: dict[tuple[Check, str], Record] | None = None
        config.add_cleanup(self.pool.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self.config.option.collectonly:
            on_cpu = self.options.device == "cpu"
            backends = [
                n for n in candidates(self.options) if BACKENDS[n].runs_on_cpu or not on_cpu
            ]
        else:
            self.start()
            backends = list(self.lineup.frameworks)
        planner = Planner(
            self.options, backends, one_test=bool(self.config.option.conformance_task)
        )
        self.config.pluginmanager.register(planner, "conformance-planner")

    def start(self) -> None:
        if self.handed:
            self.lineup = Lineup.from_json(self.handed["conformance_lineup"])
            self.locks = self.handed["conformance_locks"]
            self.pool.gpu = self.lineup.gpu
            share_the_cores(self.handed["workercount"])
        else:
            self.lineup = settle(self.options, self.pool)
            locks = tempfile.TemporaryDirectory(prefix="cudnn-conformance-")
            self.locks = locks.name
            self.config.add_cleanup(locks.cleanup)
            if getattr(self.config.option, "maxschedchunk", 0) is None:
                # xdist's own large chunks leave one process with all the slow cases at the end.
                self.config.option.maxschedchunk = CASES_PER_CHUNK * len(self.lineup.frameworks)

        options, gpu = self.options, self.lineup.gpu
        named, others = set(options.cases), "fuzz" if options.fuzz else "tier"
        self.runner = Runner(
            self.pool,
            Card(Path(self.locks), self.pool),
            Context(gpu, options.seed, options.case_timeout, options.deterministic),
            KnownIssues(
                options.known_issues, self.lineup.frameworks, gpu.capability if gpu else None
            ),
            origin_of=lambda check: "user" if check.name in named else others,
            variant=options.variant,
            repeat=options.repeat,
            search_seconds=options.search_budget,
        )
        self.breaker = Breaker(self.runner)
        self.config.add_cleanup(self.runner.card.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self.pool.close()  # the xdist controller runs no case
        node.workerinput["conformance_options"] = asdict(self.options)
        node.workerinput["conformance_lineup"] = asdict(self.lineup)
        node.workerinput["conformance_locks"] = self.locks

    def run(self, item: pytest.Item, check: Check, backend: str) -> Record:
        if self.soaked is None:
            item.stash[RECORD] = self.run_now(check, backend)
        elif (check, backend) in self.soaked:
            item.stash[RECORD] = self.soaked[check, backend]
        else:
            pytest.skip("the soak ended before it reached this case")
        return item.stash[RECORD]

    def run_now(self, check: Check, backend: str) -> Record:
        if (backend, check.suite) in self.breaker.given_up:
            pytest.skip(f"every {check.suite} case fails the same way in {backend}")
        self.runner.card.share()
        if not self.pool.workers:
            for name in self.lineup.frameworks:  # side by side
                self.pool.worker(name)
        try:
            record = self.runner.run(check, backend)
        except StartError as error:
            self.breaker.stop(backend, str(error))
            raise
        self.breaker.note(check, record)
        return record

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """xdist carries a report's attributes to the controller."""
        report = yield
        if call.when == "call" and RECORD in item.stash:
            vars(report)["conformance_record"] = asdict(item.stash[RECORD])
            del item.stash[RECORD]
        if call.when == "teardown" and self.breaker.diagnoses:
            vars(report)["conformance_diagnoses"] = self.breaker.diagnoses
            if self.breaker.stopped and self.soaked is None:
                item.session.shouldfail = "stopped early"
        return report


def share_the_cores(processes: int) -> None:
    threads = max(1, len(os.sched_getaffinity(0)) // processes)
    threadpool_limits(threads)
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))


def assert_conforms(record: Record) -> None:
    __tracebackhide__ = True
    if record.verdict == Verdict.UNSUPPORTED:
        pytest.skip(f"unsupported in {record.backend}: {record.reason}")
    if record.known:
        pytest.xfail(f"known issue {record.known}")
    if record.failed:
        pytest.fail(explanation(record), pytrace=False)
