"""The header of a run, and its summary."""

from collections.abc import Iterable

import pytest

from ..capture.ledger import calls
from ..host.terminal import printable, printable_lines
from ..ops import CASE_TYPES
from ..records import Record
from ..runner import watch
from ..summary import engine_tables
from ..summary import text as summary
from ..summary.defects import lookalike_lines, met_by_default_settings
from ..summary.findings import Finding, findings_in
from .options import saved_call
from .recording import Recorder


class Teller:
    def __init__(self, run: Recorder) -> None:
        self.run, self.session, self.options = run, run.session, run.options

    def pytest_report_header(self) -> list[str]:
        return [*map(printable, self.session.lineup.header())]

    def reached_cudnn(self, record: Record) -> bool:
        """A pinned engine may do only one of the passes."""
        in_a_pass = any(proof.cudnn for proof in record.passes.values())
        return record.cudnn or (in_a_pass and bool(self.options.engine))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        run = self.run

        def write(text: str, **style: bool) -> None:
            terminalreporter.write_line(printable_lines(text), **style)

        terminalreporter.section("cuDNN conformance")
        if run.records:
            suites = dict.fromkeys([*CASE_TYPES, *sorted(r.suite for r in run.records)])
            for line in summary.table(run.records, [*suites], [*self.session.lineup.frameworks]):
                write(line)
            write("")
        tables = (summary.cards, engine_tables.coverage, engine_tables.regret)
        for lines in (table(run.records) for table in tables):
            for line in [*lines, ""] if lines else []:
                write(line)
        for finding in findings_in(run.records):
            title, *details = self.account(finding)
            write(title, red=not finding.first.known, bold=True)
            for line in details:
                write(f"    {line}")
            write("")
        soak = run.folder.run.get("soak")
        for line in [*summary.remarks(run.records), *(watch.describe(soak) if soak else [])]:
            write(line)
        for line in met_by_default_settings(run.records, self.session.runner.known):
            write(line, yellow=True)
        for warning in self.warnings():
            write(warning, yellow=True, bold=True)
        write(f"Records: {run.folder.path}")

    def account(self, finding: Finding) -> list[str]:
        commands = [failure.rerun for failure in finding.failures]
        if issue := finding.first.known:
            backend = finding.first.record.backend
            title = f"{summary.tests(finding.tests)} in {backend}: known issue {issue}"
            return [title, self.session.runner.known.entry(issue)["reason"], min(commands, key=len)]
        return [*summary.account(finding, self.run.records), *self.lookalikes(finding), *commands]

    def lookalikes(self, finding: Finding) -> Iterable[str]:
        """No known issue excuses a saved call, but its remedy may still help."""
        if not (self.options.tensors and self.session.lineup.gpu):
            return []
        call, failure = saved_call(self.options.tensors), finding.first
        return lookalike_lines(call, failure.record.backend, failure.symptoms[0])

    def warnings(self) -> Iterable[str]:
        run = self.run
        for issue, passed in run.stale.items():
            yield f"The known issue {issue} looks stale: its {summary.tests(passed)} passed."
        for name, count in (self.options.workload or {}).get("without_id", {}).items():
            yield f"Not tested, as it has no case id: {name} ({calls(count)} of the program)."
        if run.memory_is_failing:
            yield "The card had uncorrected memory errors, so this run fails."
        if run.stop_reason:
            yield run.stop_reason
        if run.harness_errors:
            yield f"The harness itself failed in {len(run.harness_errors)} tests: no verdict."
        if run.planned and not run.finished:
            done = run.saved
            yield f"Unfinished: {done} of {done + max(run.missing, 0)} tests have a record."
        if run.trimmed:
            yield f"The budget left no time for {summary.tests(len(run.trimmed))}."
        elif not run.judged:
            how = " under stress" if self.options.soak else ""
            yield f"Nothing was judged{how}, so this run proves nothing."
        elif self.session.lineup.gpu and not any(map(self.reached_cudnn, run.records)):
            yield "No test went through cuDNN, so this run does not vouch for it."
        yield from self.session.lineup.warnings
