"""One night: its phases, and then its verdict."""

import json
from pathlib import Path

import msgspec
import typer

from ...host.terminal import printable
from ...records.folder import (
    RESULTS_FILE,
    RUN_FILE,
    FolderError,
    held,
    new_folder,
)
from ...records.merging import merge_runs
from ..gate import Policy, decide, load_run, render, write_verdict
from ..report import write_page
from ..report.history import Digest, digest_of, sightings, slimmed
from .baseline import BASELINE, nights_in
from .junit import write_junit
from .phases import Phases
from .state import ANEW, State, is_finished

HISTORY_NIGHTS = 90
DIGEST, PAGE, LATEST, LOCK = "digest.json", "report.html", "latest", ".lock"
# The night sets these itself.
OWN_OPTIONS = (
    *("--report-dir", "--junit-xml", "--junitxml", "--select", "--engine", "--engines", "--suite"),
    *("--fuzz", "--repeat", "--soak", "--speed", "--seed", "--tx", "--numprocesses"),
)


class Night:
    folder: Path

    def __init__(self, home: Path, asked: State, processes: str) -> None:
        flags = (option.partition("=")[0] for option in asked.options)
        if flag := next((flag for flag in flags if flag in OWN_OPTIONS), None):
            raise FolderError(f"nightly takes no {flag}: it plans the phases itself")
        if (latest := home / LATEST).exists() and not latest.is_symlink():
            raise FolderError(f"{latest} is no link, and would be replaced; move it away first")
        self.home, self.asked, self.processes = home, asked, processes

    def run(self, policy: Policy, resumed: Path | None = None) -> int:
        self.folder = resumed or new_folder(self.home, self.asked.date.isoformat())
        with held(self.folder / LOCK):
            state = State.read(resumed) if resumed else self.asked
            if named := " and ".join(state.differences(self.asked)):
                raise FolderError(f"--resume: {self.folder} was begun with {named}; {ANEW}")
            if is_finished(self.folder) and state.exit_code is not None:
                typer.echo(printable(f"This night is finished. Report: {self.folder / PAGE}"))
                return state.exit_code
            phases = Phases(self.folder, state, self.processes)
            phases.run_all()
            state.exit_code = None
            state.write(self.folder)
            self.merge([*phases.with_tests.values()])
            state.exit_code = self.judge(policy, phases.with_tests)
            state.write(self.folder)
            return state.exit_code

    def merge(self, runs: list[Path]) -> None:
        if not runs:
            raise FolderError("these options select no test")
        for name in (RUN_FILE, RESULTS_FILE):  # of a merge before the night was resumed
            (self.folder / name).unlink(missing_ok=True)
        for remark in merge_runs(runs, self.folder):
            typer.echo(printable(remark))

    def judge(self, policy: Policy, phases: dict[str, Path]) -> int:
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
        junits = {name: folder / "junit.xml" for name, folder in phases.items()}
        write_junit(junits, decision, self.folder / "junit.xml")
        write_page(after, decision, history, self.folder / PAGE)
        (latest := self.home / LATEST).unlink(missing_ok=True)
        latest.symlink_to(self.folder.name)

        typer.echo(f"\n{render(decision, 'terminal')}")
        typer.echo(printable(f"Report: {self.folder / PAGE}"))
        return decision.exit_code


def saved_digest(night: Path) -> Digest:
    try:
        return msgspec.json.decode((night / DIGEST).read_bytes(), type=Digest)
    except (OSError, msgspec.DecodeError):
        return digest_of(load_run(night))
