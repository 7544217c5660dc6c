"""Writing the run's folder and setting its exit status, in the controlling process."""

import json
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from .. import __version__
from ..host.code import code_digest
from ..numerics import Verdict
from ..records import Record, failures_of, leading_failure
from ..records.codec import decoded
from ..records.folder import RUN_FILE, FolderError, RunFolder, append_line, new_folder, now, writing
from ..records.resuming import Earlier
from .fleet import names_a_host
from .lineup import Lineup
from .replaying import replays_of
from .rerun import rerun_command
from .session import TRIMMED, ConformanceSession

JOURNAL = "soak.jsonl"
TEST_ID = re.compile(
    r"(?:^|/)test_(?P<suite>\w+)\.py::\w+\[(?P<case>[^/]+)-(?P<backend>\w+)(?P<variant>/.+)?\]$"
)


class Recorder:
    folder: RunFolder

    def __init__(self, session: ConformanceSession) -> None:
        self.session, self.options = session, session.options
        self.records: list[Record] = []
        self.saved = 0
        self.planned: dict[str, dict[str, str]] = {}  # by pytest's id
        self.trimmed: set[str] = set()
        self.has_plan = False
        self.lineups: list[Lineup] = []  # of xdist's processes
        self.harness_errors: list[str] = []
        self.diagnoses: dict[str, None] = {}  # in order, each once
        self.cut_short = False
        self.stale: dict[str, int] = {}
        self.is_unwritable = False
        self.earlier: Earlier | None = None  # with --resume
        self.is_refused = False

    @property
    def environment(self) -> dict[str, Any]:
        """Of all that has run, also before a cut."""
        environment = self.environment_of(self.session.lineup, self.lineups)
        if self.earlier:
            before = self.earlier.run["environment"]
            if self.session.lineup.is_elsewhere:
                return before
            cards = {gpu["uuid"]: gpu for gpu in (*self.earlier.cards, *environment["gpus"])}
            others = environment["frameworks_elsewhere"]
            others += [own for own in before["frameworks_elsewhere"] if own not in others]
            environment["gpus"] = [*cards.values()]
        return environment

    def environment_of(self, lineup: Lineup, lineups: Sequence[Lineup] = ()) -> dict[str, Any]:
        used = {own.gpu.uuid: own.gpu for own in lineups or [lineup] if own.gpu}
        keys = asdict(lineup)
        texts = {json.dumps(asdict(own)["frameworks"]) for own in lineups}
        others = map(json.loads, sorted(texts))
        return {
            "cudnn_conformance": __version__,
            "code": code_digest(),
            "host": platform.node(),
            "platform": platform.platform(),
            "python": platform.python_version(),
            "device": lineup.device,
            **keys,
            "gpus": [asdict(gpu) for gpu in used.values()],
            "frameworks_elsewhere": [own for own in others if own != keys["frameworks"]],
        }

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.tests = session
        options = asdict(self.options) | {"keyword": self.session.config.option.keyword}
        resumes = options.pop("resume")
        if self.is_on_each:
            options["cards"] = len(self.session.config.option.tx)
        try:
            with writing(Path(named := self.options.report_dir or "reports")):
                path = Path(named) if self.options.report_dir else new_folder(Path(named))
            self.folder = RunFolder(path.absolute())
            self.session.config.add_cleanup(self.folder.close)
            if resumes and (path / RUN_FILE).exists():
                self.resume(Earlier.read(path), options)
            else:
                self.folder.begin(environment=self.environment, options=options)
        except FolderError as error:
            raise pytest.UsageError(f"{error}; name another --report-dir") from None

    def resume(self, earlier: Earlier, options: dict[str, Any]) -> None:
        """The folder stays as it is until there is something new to write."""
        self.earlier, self.records, self.saved = earlier, [*earlier.records], len(earlier.records)
        lineup = self.session.lineup
        self.refuse(earlier.other_code(code_digest()))
        self.refuse(earlier.other_options(options))
        if not lineup.is_elsewhere:
            self.refuse(earlier.other_environment(self.environment_of(lineup)))
        if self.options.every_gpu and not any(map(names_a_host, self.session.config.option.tx)):
            self.refuse(earlier.absent_cards([gpu.uuid for gpu in lineup.gpus]))
        self.session.replays |= replays_of(earlier.records, self.options)

    def refuse(self, changes: Iterator[str]) -> None:
        assert self.earlier
        try:
            self.earlier.refuse(changes)
        except FolderError as error:
            self.is_refused = True
            raise pytest.UsageError(f"--resume: {error}") from None

    @contextmanager
    def or_stopping(self) -> Iterator[None]:
        """A run that cannot be recorded ends, as what it found would be lost."""
        try:
            yield
        except FolderError as error:
            self.diagnoses[f"Stopped early: {error}"] = None
            self.is_unwritable, self.tests.shouldfail = True, "stopped early"
            if xdist := self.session.config.pluginmanager.get_plugin("dsession"):
                xdist.shouldstop = "stopped early"

    def describe(self, **keys: Any) -> None:
        with self.or_stopping():
            if self.earlier and not self.folder.run:
                self.folder.go_on(self.earlier.run, self.earlier.whole_bytes)
                self.folder.update(planned=[*self.planned.values()])
            self.folder.update(**keys)

    def journal(self, entry: dict[str, Any]) -> None:
        with self.or_stopping():
            append_line(self.folder.path / JOURNAL, entry)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not sys.exception():  # after Ctrl-C, pytest comes here with a part of the tests
            self.plan(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def plan(self, test_ids: Iterable[str]) -> None:
        if not self.has_plan:
            matches = filter(None, map(TEST_ID.search, test_ids))
            self.planned = {match.string: self.identity(match) for match in matches}
            self.has_plan = True
            if self.earlier:
                self.refuse(self.earlier.other_tests([*self.planned.values()]))
            else:
                self.describe(planned=[*self.planned.values()])

    def identity(self, test: re.Match[str]) -> dict[str, str]:
        words = [*(test["variant"] or "").split("/"), self.options.variant]
        return test.groupdict() | {"variant": ",".join(filter(None, words))}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.diagnoses |= dict.fromkeys(vars(report).get("conformance_diagnoses", []))
        if keys := vars(report).pop("conformance_lineup", None):
            self.meet(Lineup.from_json(keys))
        if line := vars(report).pop("conformance_record", None):
            self.keep(decoded(line))
        elif vars(report).get("conformance_replayed"):
            return
        elif report.skipped and TRIMMED in str(report.longrepr):
            self.trimmed.add(report.nodeid)
        elif report.failed and report.nodeid in self.planned:
            self.harness_errors.append(report.nodeid)

    def meet(self, lineup: Lineup) -> None:
        if self.earlier:
            self.refuse(self.earlier.other_environment(self.environment_of(lineup)))
        self.lineups.append(lineup)
        if self.session.lineup.is_elsewhere:
            self.session.lineup = lineup
        self.describe(environment=self.environment)

    def keep(self, record: Record) -> None:
        if record.failed:
            record.rerun = rerun_command(record, self.options, leading_failure(record))
            for failure in failures_of(record):
                for engine in failure.configurations:
                    engine.rerun = rerun_command(record, self.options, failure)
        elif record.timing:
            record.rerun = rerun_command(record, self.options)
        if self.earlier and len(self.records) == len(self.earlier.records):
            # Before the first new record: this also drops a torn line, and may add a card.
            self.describe(environment=self.environment)
        self.records.append(record)
        with self.or_stopping():
            self.folder.append(record)
            self.saved += 1

    @property
    def stop_reason(self) -> str | None:
        return "\n".join(self.diagnoses) or None

    @property
    def judged(self) -> bool:
        if self.options.soak and not self.folder.run.get("soak", {}).get("launches"):
            return any(record.failed for record in self.records)
        return any(record.verdict != Verdict.UNSUPPORTED for record in self.records)

    @property
    def is_on_each(self) -> bool:
        return getattr(self.session.config.option, "dist", None) == "each"

    @property
    def missing(self) -> int:
        cards = {r.gpu.uuid for r in self.records if r.gpu}  # a resumed run may have had others
        copies = max(len(self.session.seats), len(cards)) if self.is_on_each else 1
        return copies * (len(self.planned) - len(self.trimmed)) - self.saved

    @property
    def finished(self) -> bool:
        may_be_empty = self.has_plan and bool(self.options.shard or self.options.deadline)
        is_whole = (bool(self.planned) or may_be_empty) and self.missing <= 0
        is_cut = self.cut_short or self.is_unwritable or (self.options.soak and self.stop_reason)
        return is_whole and not is_cut

    @property
    def memory_is_failing(self) -> bool:
        ecc = self.folder.run.get("soak", {}).get("new_ecc_errors")
        return bool(ecc and ecc["uncorrected"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.is_refused or (self.earlier and not self.has_plan):
            return
        if interrupted := self.session.runner.interrupted:
            self.cut_short = True
            self.keep(interrupted)
        self.stale = self.session.runner.known.stale(self.records)
        self.describe(
            ended=now(),
            finished=self.finished,
            planned=[test for key, test in self.planned.items() if key not in self.trimmed],
            records=self.saved,
            trimmed=len(self.trimmed),
            stopped_early=self.stop_reason,
            harness_errors=self.harness_errors,
            stale_known_issues=list(self.stale),
        )
        if self.stop_reason or self.memory_is_failing or self.session.lineup.refused:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.OK and self.cut_short:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif session.exitstatus == pytest.ExitCode.OK and not self.judged:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
