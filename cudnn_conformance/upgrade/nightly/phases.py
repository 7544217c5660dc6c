"""The phases of a night, each a run of its own."""

import math
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer

from ...host.children import die_with_the_parent
from ...host.launch import pytest_command, pytest_environment
from ...ops import CASE_TYPES, OPS
from ...plugin.options import MAX_FUZZ
from ...records.folder import RESULTS_FILE, RUN_FILE, FolderError, RunFolder, now, read_description
from .state import ANEW, Phase, State, is_finished

FIND_ENDS = 0.9  # of the budget
REPEATS = 20
FUZZED_PER_SECOND = 5  # at most: each process holds all of a phase's tests
LEAST_SECONDS = 1
NOTED_EVERY_SECONDS = 5
# The most that CUDA allows. A night compiles more kernels than its usual cache holds.
ROOM_FOR_KERNELS = {"CUDA_CACHE_MAXSIZE": str(2**32)}


def plan(state: State) -> Iterator[tuple[str, Phase]]:
    """Each phase is planned once the one before it has ended."""
    nightly = ["--tier", "nightly"]
    yield "tier", Phase([*nightly, "--engines", "all"])
    yield "speed", Phase([*nightly, "--speed", "--benchmark-quiet"])
    timed = ",".join(name for name, kind in CASE_TYPES.items() if kind.convolves)
    yield "find", Phase([*nightly, "--select", "find", "--suite", timed], FIND_ENDS * state.budget)

    if (left := state.budget - state.spent) > LEAST_SECONDS or "repeats" in state.phases:
        # With the tier's data, or a result near its bound could fail on some nights only.
        ops = ["--suite", ",".join(OPS), "--tier", "standard"]
        yield "repeats", Phase([*ops, "--repeat", str(REPEATS)], state.budget - left / 2)
    if (left := state.budget - state.spent) > LEAST_SECONDS or "fuzz" in state.phases:
        count = min(int(FUZZED_PER_SECOND * left), MAX_FUZZ)
        cases = ["--fuzz", str(count), "--seed", f"{state.date:%Y%m%d}", "--engines", "all"]
        yield "fuzz", Phase(cases, state.budget)


@dataclass
class Phases:
    night: Path
    state: State
    processes: str

    def folder(self, name: str) -> Path:
        return self.night / "phases" / name

    @property
    def with_tests(self) -> dict[str, Path]:
        return {n: self.folder(n) for n, own in self.state.phases.items() if not own.is_empty}

    @property
    def begun(self) -> list[str]:
        runs = (self.folder(name) for name in self.state.phases)
        described = (run for run in runs if (run / RUN_FILE).exists())
        return [run.name for run in described if "phase" not in read_description(run)["options"]]

    def run_all(self) -> None:
        """Only a phase that has begun can refuse another environment, so one such goes first."""
        begun = self.begun
        cut = [n for n in begun if n in self.with_tests and not is_finished(self.folder(n))]
        # The timings know nothing of the other cards.
        witnesses = [n for n in begun if not (n == "speed" and self.state.every_gpu)]
        if witnesses and (not cut or cut[0] not in witnesses):
            sizes = {n: (self.folder(n) / RESULTS_FILE).stat().st_size for n in witnesses}
            self.run(min(sizes, key=lambda name: sizes[name] or math.inf))
        for name in cut:
            self.run(name)
        for name, phase in plan(self.state):
            self.state.phases.setdefault(name, phase)
            if name not in begun:
                self.run(name)

    def run(self, name: str) -> None:
        typer.secho(f"\nPhase: {name}", bold=True)
        folder, spent, goes_on = self.folder(name), self.state.spent, name in self.begun
        if not goes_on:
            shutil.rmtree(folder, ignore_errors=True)
        code = self.spend_on(self.command(name))
        if goes_on and code == pytest.ExitCode.USAGE_ERROR:
            self.state.spent = spent
            self.state.write(self.night)
            raise FolderError(f"The night cannot go on; {ANEW}.")
        if not (folder / RUN_FILE).exists():
            self.never_began(name, code)
        if code == pytest.ExitCode.NO_TESTS_COLLECTED:
            run = read_description(folder)
            self.state.phases[name].is_empty = not (run["planned"] or run.get("trimmed"))
        self.state.write(self.night)

    def command(self, name: str) -> list[str]:
        state, phase, folder = self.state, self.state.phases[name], self.folder(name)
        own = ["--report-dir", str(folder), "--resume", f"--junit-xml={folder / 'junit.xml'}", "-q"]
        own += [f"--conformance-night={state.date}", *phase.options]
        if "--speed" not in phase.options:
            own += ["--every-gpu"] if state.every_gpu else ["-n", self.processes]
        if phase.ends_at is not None:
            own.append(f"--conformance-deadline={time.time() + phase.ends_at - state.spent}")
        return pytest_command([*own, *state.options])

    def spend_on(self, command: list[str]) -> int:
        """The time is noted as it passes, since a cut gives no warning."""
        environment = ROOM_FOR_KERNELS | pytest_environment()
        began = time.time() - self.state.spent
        self.state.write(self.night)
        with subprocess.Popen(command, env=environment, preexec_fn=die_with_the_parent) as phase:
            while phase.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    phase.wait(NOTED_EVERY_SECONDS)
                self.state.spent = time.time() - began
                with suppress(FolderError):  # the phase tells of a full disk
                    self.state.write(self.night)
        return phase.returncode

    def never_began(self, name: str, code: int) -> None:
        """Leaves an empty, unfinished run, so that the night cannot pass for whole."""
        if not self.begun:
            shutil.rmtree(self.night)
            raise FolderError("The night did not begin.")
        environment = read_description(self.folder(self.begun[0]))["environment"]
        stop = f"Stopped early: the phase {name} did not begin; pytest exited with {code}"
        shutil.rmtree(self.folder(name), ignore_errors=True)
        with closing(RunFolder(self.folder(name))) as run:
            run.begin(environment=environment, options={"phase": name})
            run.update(ended=now(), stopped_early=stop)
