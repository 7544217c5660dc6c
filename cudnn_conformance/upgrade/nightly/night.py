"""One night: its phases, each a run of its own, and then its verdict."""

import datetime
import json
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import pytest
import typer

from ...host.launch import pytest_command, pytest_environment
from ...host.terminal import printable
from ...ops import CASE_TYPES, OPS
from ...plugin.options import MAX_FUZZ
from ...records.folder import RUN_FILE, FolderError, RunFolder, new_folder, now, read_description
from ...records.merging import merge_runs
from ..gate import Policy, decide, load_run, render, write_verdict
from ..report import write_page
from ..report.history import Digest, digest_of, sightings, slimmed
from .baseline import BASELINE, nights_in
from .junit import write_junit

REPEATS = 20
FUZZED_PER_SECOND = 5  # more than all the backends together get through
LEAST_SECONDS = 1
HISTORY_NIGHTS = 90
DIGEST, LATEST = "digest.json", "latest"
# The night sets these itself.
OWN_OPTIONS = (
    *("--report-dir", "--junit-xml", "--junitxml", "--select", "--engine", "--engines", "--suite"),
    *("--fuzz", "--repeat", "--soak", "--speed", "--seed", "--tx", "--numprocesses"),
)


class Night:
    def __init__(
        self, home: Path, date: datetime.date, options: Sequence[str], spread: Sequence[str]
    ) -> None:
        flags = (option.partition("=")[0] for option in options)
        if flag := next((flag for flag in flags if flag in OWN_OPTIONS), None):
            raise FolderError(f"nightly takes no {flag}: it plans the phases itself")
        if (latest := home / LATEST).exists() and not latest.is_symlink():
            raise FolderError(f"{latest} is no link, and would be replaced; move it away first")
        self.home, self.date, self.options, self.spread = home, date, options, spread
        self.phases: dict[str, Path] = {}

    def run(self, budget: float, policy: Policy) -> int:
        end = time.time() + budget
        self.folder = new_folder(self.home, self.date.isoformat())
        for name, options in self.plan(end):
            self.run_phase(name, options)
        if not self.phases:
            raise FolderError("these options select no test")
        for remark in merge_runs(list(self.phases.values()), self.folder):
            typer.echo(printable(remark))
        return self.judge(policy)

    def plan(self, end: float) -> Iterator[tuple[str, list[str]]]:
        """Each phase is planned once the one before it has ended."""
        nightly = ["--tier", "nightly"]
        yield "tier", [*nightly, *self.spread, "--engines", "all"]
        timed = ",".join(name for name, kind in CASE_TYPES.items() if kind.convolves)
        yield "find", [*nightly, *self.spread, "--select", "find", "--suite", timed]
        yield "speed", [*nightly, "--speed", "--benchmark-quiet"]

        if (left := end - time.time()) > LEAST_SECONDS:
            deadline = f"--conformance-deadline={end - left / 2}"
            # With the tier's data, or a result near its bound could fail on some nights only.
            ops = ["--suite", ",".join(OPS), "--tier", "standard"]
            yield "repeats", [*self.spread, *ops, "--repeat", str(REPEATS), deadline]
        if (left := end - time.time()) > LEAST_SECONDS:
            count = min(int(FUZZED_PER_SECOND * left), MAX_FUZZ)
            cases = ["--fuzz", str(count), "--seed", f"{self.date:%Y%m%d}", "--engines", "all"]
            yield "fuzz", [*self.spread, *cases, f"--conformance-deadline={end}"]

    def run_phase(self, name: str, options: list[str]) -> None:
        typer.secho(f"\nPhase: {name}", bold=True)
        folder = self.folder / "phases" / name
        own = ["--report-dir", str(folder), f"--junit-xml={folder / 'junit.xml'}", "-q"]
        own += [f"--conformance-night={self.date}", *options, *self.options]
        code = subprocess.run(pytest_command(own), env=pytest_environment()).returncode
        if (folder / RUN_FILE).exists():
            if code != pytest.ExitCode.NO_TESTS_COLLECTED or read_description(folder)["planned"]:
                self.phases[name] = folder
        elif self.phases:
            self.phases[name] = self.never_began(name, folder, code)
        else:
            shutil.rmtree(self.folder)
            raise FolderError("The night did not begin.")

    def never_began(self, name: str, folder: Path, code: int) -> Path:
        """An empty, unfinished run, so that the night cannot pass for whole."""
        first = read_description(next(iter(self.phases.values())))
        stop = f"Stopped early: the phase {name} did not begin; pytest exited with {code}"
        shutil.rmtree(folder, ignore_errors=True)
        run = RunFolder(folder, environment=first["environment"], options={"phase": name})
        run.update(ended=now(), stopped_early=stop)
        return folder

    def judge(self, policy: Policy) -> int:
        after = load_run(self.folder, policy.across_models)
        before = load_run(self.home / BASELINE, policy.across_models)
        if not before.folder.exists():
            advice = "`cudnn-conformance accept` makes this night one"
            before.damage = [f"there is no baseline yet; {advice}"]
        decision = decide(before, after, policy)

        (self.folder / DIGEST).write_bytes(msgspec.json.encode(digest_of(after)))
        nights = nights_in(self.home)
        recent = nights[: nights.index(self.folder) + 1][-HISTORY_NIGHTS:]
        history = slimmed(map(saved_digest, recent))
        seen = msgspec.to_builtins([*sightings(history).values()])
        (self.folder / "history.json").write_text(json.dumps(seen))
        write_verdict(decision, self.folder)
        junits = {name: folder / "junit.xml" for name, folder in self.phases.items()}
        write_junit(junits, decision, self.folder / "junit.xml")
        write_page(after, decision, history, self.folder / "report.html")
        (latest := self.home / LATEST).unlink(missing_ok=True)
        latest.symlink_to(self.folder.name)

        typer.echo(f"\n{render(decision, 'terminal')}")
        typer.echo(printable(f"Report: {self.folder / 'report.html'}"))
        return decision.exit_code


def saved_digest(night: Path) -> Digest:
    try:
        return msgspec.json.decode((night / DIGEST).read_bytes(), type=Digest)
    except (OSError, msgspec.DecodeError):
        return digest_of(load_run(night))
