"""One upgrade, from its sides to its verdict."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest
import typer

from ...capture.workload import Workload, workload_in
from ...host.children import die_with_the_parent
from ...host.gpus import NoGpu, visible_gpu
from ...host.launch import pytest_command, pytest_environment
from ...host.terminal import printable
from ...ops.lists import lines_in
from ...records.folder import RUN_FILE, FolderError, read_description
from ...records.merging import merge_runs
from ..errata import errata_for
from ..gate import Policy, decide, load_run, render, write_verdict
from ..report import write_page
from ..report.history import digest_of
from . import state
from .capturing import captured
from .choices import Choices, sorted_out
from .progress import Progress
from .sides import DRIVER, LATER, Finder, Side
from .state import AFTER, BEFORE, CANNOT_TELL

NAMES = {BEFORE: "baseline", AFTER: "candidate"}
CHECKS, TIMINGS = "checks", "timings"
CASES, ERRATA = "cases.txt", "errata.json"
POLL_SECONDS = 0.5


def tell(line: str) -> None:
    typer.echo(printable(line), err=True)


def write_workload(workload: Workload, file: Path) -> None:
    file.write_text("".join(f"{printable(line)}\n" for line in workload.lines()), "utf-8")


@dataclass
class Upgrade:
    folder: Path
    candidate: str
    baseline: str | None
    options: Sequence[str]
    command: Sequence[str]
    is_timed: bool
    policy: Policy

    def run(self) -> int:
        choices, word = sorted_out(self.options), self.candidate.strip().lower()
        plan: dict[str, Any] = {"candidate": word if word in (DRIVER, LATER) else self.candidate}
        plan |= {"baseline": self.baseline, "options": [*self.options], "timings": self.is_timed}
        earlier = state.earlier_plan(self.folder, plan)
        driver = self.driver(is_needed=word == DRIVER or not self.policy.allow_cpu)
        is_second_step = state.has_side(self.folder, BEFORE)
        if word == DRIVER and earlier and is_second_step and earlier.get("driver") == driver:
            raise FolderError(f"the driver is still {driver}; install the new one, and reboot")
        finder = Finder(tell)
        before, after = finder.sides(self.baseline, self.candidate)
        # The candidate goes first where it can, so that one which cannot run says so at once.
        sides = {AFTER: after, BEFORE: before}
        backends = self.backends_of_both(before, after, choices)
        if word in (DRIVER, LATER):
            sides = {AFTER: after} if is_second_step else {BEFORE: before}
        if choices.sweeps and any(map(finder.can_hang_in_a_sweep, sides.values())):
            tell("cuDNN 9.14 can hang in a sweep of a case with stride and dilation both above 1.")
        state.forget_a_doubt(self.folder)
        if not earlier:
            state.begin(self.folder, plan | {"driver": driver})

        sides = {name: own for name, own in sides.items() if not state.has_side(self.folder, name)}
        cases = self.write_cases(choices, sides)
        kinds = [CHECKS, *[TIMINGS] * self.is_timed]
        progress = Progress(kinds * len(sides))
        for name, side in sides.items():
            shared = [*choices.of_both, *cases, *side.options(backends or side.backends)]
            shared += [f"--backend={','.join(backends)}"] * bool(backends)
            own = {CHECKS: choices.of_checks, TIMINGS: ["--speed", "--benchmark-quiet"]}
            runs = [self.run_one(name, k, [*shared, *own[k]], side, progress) for k in kinds]
            merge_runs([run for run in runs if run], self.folder / name)
        if not state.has_side(self.folder, AFTER):
            change = "Install the driver and reboot" if word == DRIVER else "Make the change"
            tell(
                f"The baseline is taken, so there is no verdict yet. {change}, and run this again."
            )
            return CANNOT_TELL
        return self.judge(needs_a_change=word in (DRIVER, LATER))

    def driver(self, is_needed: bool) -> str | None:
        try:
            return visible_gpu().driver
        except NoGpu as error:
            if is_needed:
                raise FolderError(f"cuDNN cannot be tested here, as {error}") from None
            return None

    def backends_of_both(self, before: Side, after: Side, choices: Choices) -> list[str]:
        """Empty for all that are installed."""
        if choices.backends or before.backends == after.backends:
            return choices.backends
        if not (shared := [name for name in before.backends if name in after.backends]):
            raise FolderError("the two environments have no framework in common")
        lone = {*before.backends} ^ {*after.backends}
        tell(f"Left out, as only one side has it: {', '.join(sorted(lone))}.")
        return shared

    def write_cases(self, choices: Choices, sides: dict[str, Side]) -> list[str]:
        """The option that names them, if there are any."""
        workload = choices.workload or Workload()
        for name, side in NAMES.items():
            file = self.folder / "runs" / f"{name}-{CASES}"
            if name in sides:
                file.parent.mkdir(exist_ok=True)
                file.unlink(missing_ok=True)
                if self.command:
                    write_workload(captured(self.command, sides[name], side, file, tell), file)
            if file.exists():
                workload.join(workload_in(lines_in(file)))
        if self.command and not workload.calls:
            raise FolderError("the program gave cuDNN no work that has a case id")
        if not workload.calls:
            return []
        write_workload(workload, self.folder / CASES)
        return [f"--cases={self.folder / CASES}"]

    def run_one(
        self, name: str, kind: str, options: list[str], side: Side, progress: Progress
    ) -> Path | None:
        """None for timings of which the options select none."""
        folder = state.cleared(self.folder / "runs" / f"{name}-{kind}")
        command = pytest_command(["-q", f"--report-dir={folder}", *options])
        progress.begin(f"{NAMES[name]}, {kind}", folder)
        with (log := folder.with_suffix(".log")).open("wb") as output:
            process = subprocess.Popen(
                command,
                env=pytest_environment() | side.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=die_with_the_parent,
            )
        while process.poll() is None:
            progress.show()
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
        progress.end()
        is_planned = (folder / RUN_FILE).exists() and read_description(folder)["planned"]
        if not is_planned and process.returncode == pytest.ExitCode.NO_TESTS_COLLECTED:
            if kind == CHECKS:
                raise FolderError("these options select no test")
            return None
        if not is_planned:
            words = " ".join(log.read_text(errors="replace").split())[-1000:]
            raise FolderError(f"the {kind} of the {NAMES[name]} did not begin: {words}")
        is_cut_off = process.returncode < 0 or process.returncode == pytest.ExitCode.INTERRUPTED
        if is_cut_off and not read_description(folder).get("stopped_early"):
            raise FolderError(f"the {kind} were cut off; the same command goes on from here")
        return folder

    def judge(self, needs_a_change: bool) -> int:
        before, after = (load_run(self.folder / n, self.policy.across_models) for n in NAMES)
        decision = decide(before, after, self.policy)
        if needs_a_change and not decision.tests_a_change:
            state.cleared(self.folder / AFTER)
            raise FolderError(
                "nothing has changed since the baseline; change it, and run this again"
            )
        if decision.curable:
            errata = self.folder / ERRATA
            errata.write_text(json.dumps(errata_for(decision.curable), indent=2) + "\n")
            decision = replace(decision, errata_file=errata)
        write_page(after, decision, [digest_of(after)], page := self.folder / "report.html")
        typer.echo(render(decision, "terminal"))
        write_verdict(decision, self.folder)
        typer.echo(printable(f"Report: {page}"))
        return decision.exit_code
