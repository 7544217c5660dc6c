"""What each pytest process does: run its tests, and put each record on its report."""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Generator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

from ..backends import BACKENDS
from ..checks import Check, Context
from ..checks.answers import Answers
from ..checks.solver import Solver
from ..host.allocator import reuse_freed_memory
from ..host.cache import cache_folder
from ..host.terminal import printable, printable_lines
from ..numerics import Verdict
from ..records import Record
from ..records.codec import encoded
from ..records.known import KnownIssues
from ..runner.breaker import Breaker
from ..runner.compiling import Compiler
from ..runner.runner import Runner
from ..summary.text import explanation
from ..workers.card import Card
from ..workers.pool import WorkerPool
from ..workers.worker import StartError
from . import fleet
from .lineup import Lineup, candidates, elsewhere, settle
from .options import Options
from .planning import Planner
from .postponing import Postponer, or_postponed
from .replaying import Replayer, Replays
from .schedule import Schedule, slow_ones_spread

SESSION = pytest.StashKey["ConformanceSession"]()
RECORD = pytest.StashKey[Record]()
REPLAYED = pytest.StashKey[bool]()
CASES_PER_CHUNK = 8
FEW_CASES = 64  # with fewer, a process may get none, and so starts no worker ahead
THREADS_A_CORE = 2  # to compile, as the other processes often leave theirs idle
SWITCH_SECONDS = 2e-4  # which each read and write may wait, while the solver's threads are busy
TRIMMED = "the budget is spent"


class ConformanceSession:
    lineup: Lineup
    runner: Runner
    schedule: Schedule

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.config, self.options = config, options
        self.handed: dict[str, Any] | None = getattr(config, "workerinput", None)
        self.pool = WorkerPool(options.deterministic, find=options.select == "find")
        self.pool.cudnn = options.cudnn
        self.pool.cache = cache_folder() if options.may_use_the_cache else None
        self.pool.pythons = {name: found["path"] for name, found in options.pythons.items()}
        self.seats: dict[str, fleet.Seat] = {}  # by xdist's name for a process
        self.unusable: str | None = None  # why this host cannot take part
        self.cores = len(os.sched_getaffinity(0))  # this process's share
        self.has_reported = False
        self.replays: Replays = self.handed["conformance_replays"] if self.handed else {}
        self.soaked: dict[tuple[Check, str], Record] | None = None
        config.add_cleanup(self.pool.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self.config.option.collectonly:
            on_cpu = self.options.device == "cpu"
            installed = candidates(self.options)
            backends = [name for name in installed if BACKENDS[name].runs_on_cpu or not on_cpu]
        else:
            self.start()
            backends = list(self.lineup.frameworks)
        planner = Planner(self.options, backends, one_test=bool(self.options.task))
        self.config.pluginmanager.register(planner, "conformance-planner")

    def start(self) -> None:
        reuse_freed_memory()
        threadpool_limits(1)  # the solver has threads of its own, and idle BLAS threads spin
        sys.setswitchinterval(SWITCH_SECONDS)
        if self.handed:
            self.locks = self.handed["conformance_locks"]
            self.take_seat(self.handed)
        else:
            locks = tempfile.TemporaryDirectory(
                prefix="cudnn-conformance-", ignore_cleanup_errors=True
            )
            self.locks = locks.name
            self.config.add_cleanup(locks.cleanup)
            if getattr(self.config.option, "tx", None):
                self.pool.bytecode = str(Path(self.locks, "bytecode"))
            is_away = fleet.runs_only_elsewhere(self.config)
            self.lineup = elsewhere(self.options) if is_away else settle(self.options, self.pool)
            if getattr(self.config.option, "maxschedchunk", 0) is None:
                # xdist's own large chunks leave one process with all the slow cases at the end.
                self.config.option.maxschedchunk = CASES_PER_CHUNK * len(self.lineup.frameworks)

        options, gpu = self.options, self.lineup.gpu
        named, others = set(options.cases), "fuzz" if options.fuzz else "tier"
        solver = Solver(self.cores, Answers(self.pool.cache) if self.pool.cache else None)
        self.config.add_cleanup(solver.close)
        card = Card(Path(self.locks, gpu.uuid if gpu else ""), self.pool)
        versions = {name: own.versions for name, own in self.lineup.frameworks.items()}
        self.runner = Runner(
            self.pool,
            card,
            Context(gpu, options.seed, options.case_timeout, options.deterministic, solver, card),
            KnownIssues(options.known_issues, versions, gpu.capability if gpu else None),
            origin_of=lambda check: "user" if check.name in named else others,
            variant=options.variant,
            repeat=options.repeat,
            search_seconds=options.search_budget,
            compiler=Compiler(min(THREADS_A_CORE * self.cores, len(os.sched_getaffinity(0)))),
        )
        self.breaker = Breaker(self.runner)
        self.replayer = Replayer(self.replays, options, gpu)
        self.config.add_cleanup(self.runner.card.close)
        if self.handed and not (self.unusable or 0 < len(options.cases) < FEW_CASES):
            self.start_workers()  # while pytest collects

    def start_workers(self) -> None:
        self.runner.card.share()
        if not self.pool.workers:
            for name in self.lineup.frameworks:  # side by side
                self.pool.worker(name)

    def take_seat(self, handed: dict[str, Any]) -> None:
        seat = fleet.Seat(*handed["conformance_seat"])
        self.cores = max(1, self.cores // seat.of)
        os.environ.setdefault("OMP_NUM_THREADS", str(self.cores))
        self.lineup = Lineup.from_json(handed["conformance_lineup"]).seated(seat.number)
        self.pool.gpu = self.lineup.gpu
        if seat.is_local:
            self.pool.bytecode = str(Path(self.locks, "bytecode"))
        else:
            # Every process must collect the same tests, so no backend can be left out here.
            options = replace(self.options, backends=list(self.lineup.frameworks))
            options = replace(options, device="gpu") if self.lineup.gpu else options
            try:
                self.lineup = settle(options, self.pool, seat.number)
            except pytest.UsageError as error:
                self.unusable = f"Stopped early: on {platform.node()}, {error}"
        if 0 < len(self.lineup.gpus) < seat.of:
            self.pool.close()  # those that settled another host's lineup do not know of this
            self.pool.has_neighbours = True
        if self.options.every_gpu and seat.of < (cards := len(self.lineup.gpus)):
            self.unusable = (
                f"Stopped early: --every-gpu needs a --tx for each of the {cards} cards "
                f"of {platform.node()}, and has {seat.of}"
            )

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        fleet.keep_paths(self.config, specs)
        self.seats = {s.id: seat for s, seat in zip(specs, fleet.seats(specs), strict=True)}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self.pool.close()  # the xdist controller runs no case
        node.workerinput["conformance_options"] = asdict(self.options)
        node.workerinput["conformance_lineup"] = asdict(self.lineup)
        # A process that replaces a crashed one has a new name.
        seat = self.seats.get(node.gateway.id) or fleet.seats([node.gateway.spec])[0]
        node.workerinput["conformance_seat"] = tuple(seat)
        node.workerinput["conformance_locks"] = self.locks
        node.workerinput["conformance_replays"] = self.replays

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.handed and not (self.options.has_own_cases or self.options.deadline):
            items[:] = slow_ones_spread(items)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.config.option.collectonly:
            return
        self.schedule = Schedule(session, is_done=self.replayer.line_of)
        if self.pool.has_neighbours:
            self.config.pluginmanager.register(Postponer(self.runner.card, self.schedule))

    def run(self, item: pytest.Item, check: Check, backend: str) -> Record:
        if earlier := self.replayer.record_of(check, backend):
            item.stash[REPLAYED] = True
            return earlier
        if self.soaked is None:
            item.stash[RECORD] = self.run_now(item, check, backend)
        elif (check, backend) in self.soaked:
            item.stash[RECORD] = self.soaked[check, backend]
        else:
            pytest.skip("the soak ended before it reached this case")
        return item.stash[RECORD]

    def run_now(self, item: pytest.Item, check: Check, backend: str) -> Record:
        if self.unusable:
            self.breaker.stopped, self.breaker.diagnoses = True, [self.unusable]
            raise pytest.UsageError(printable(self.unusable))
        is_late = self.options.may_be_trimmed and time.time() > (self.options.deadline or 0)
        if is_late and (check, backend) not in self.runner.postponed:  # which may have a failure
            pytest.skip(TRIMMED)
        if (backend, check.suite) in self.breaker.given_up:
            pytest.skip(f"every {check.suite} case fails the same way in {backend}")
        self.start_workers()
        try:
            self.runner.look_ahead(backend, partial(self.schedule.from_here, item))
            with or_postponed(item):
                record = self.runner.run(check, backend)
        except StartError as error:
            self.breaker.stop(backend, str(error))
            raise
        self.runner.card.may_postpone = False  # it has its record
        self.breaker.note(check, record)
        return record

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """xdist carries a report's attributes to the controller."""
        report = yield
        if call.when == "call" and RECORD in item.stash:
            vars(report)["conformance_record"] = encoded(item.stash[RECORD])
            del item.stash[RECORD]
            if self.handed and not self.has_reported:
                vars(report)["conformance_lineup"], self.has_reported = asdict(self.lineup), True
        if REPLAYED in item.stash:
            vars(report)["conformance_replayed"] = True
        if call.when == "teardown" and self.breaker.diagnoses:
            vars(report)["conformance_diagnoses"] = self.breaker.diagnoses
            if self.breaker.stopped and self.soaked is None:
                item.session.shouldfail = "stopped early"
        return report


def assert_conforms(record: Record) -> None:
    __tracebackhide__ = True
    if record.verdict == Verdict.UNSUPPORTED:
        pytest.skip(printable_lines(f"unsupported in {record.backend}: {record.reason}"))
    if record.known:
        pytest.xfail(printable(f"known issue {record.known}"))
    if record.failed:
        pytest.fail(printable_lines(explanation(record)), pytrace=False)
