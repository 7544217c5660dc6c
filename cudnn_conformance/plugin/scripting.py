"""`repro`: from what the one test showed to its script, which is then tried once."""

import os
import re
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from ..backends import BACKENDS
from ..cases import Case, Tensors
from ..cases.folding import is_folded
from ..checks import Check
from ..checks.direct import EngineCheck
from ..checks.launches import LaunchCheck
from ..checks.saved import SavedCallCheck
from ..checks.views import ViewCheck
from ..host.memory import host_memory
from ..host.privacy import anonymous
from ..host.terminal import printable
from ..libcudnn.candidate import parts
from ..libcudnn.engine import Engine
from ..numerics.fills import Fill
from ..numerics.rounding import Bounds, Problem
from ..numerics.verdicts import FAULTS
from ..ops import effort
from ..ops.op import op_of, promises_repeats
from ..records.failures import leading_failure
from ..records.schema import Record
from ..records.symptoms import Symptom
from ..repro.folder import FOLDER_VARIABLE, save, try_out
from ..repro.script import NoScript, Run, Script
from ..summary.findings import headline
from ..workers.worker import environment
from .tasks import Task, tell

LOADING_SECONDS, MOST_SECONDS = 30, 10**6
BYTES_PER_ELEMENT = {True: 50, False: 20}  # in a script that compares, and in one that only calls


class Repro(Task):
    most_cases = 2  # a culprit comes first
    culprit: tuple[Run, ...] = ()

    def precede_with(self, check: Check) -> None:
        super().precede_with(check)
        self.culprit = self.runs(check.case.passes)

    def work_on(self, record: Record, session: pytest.Session) -> None:
        if isinstance(self.check, LaunchCheck):
            raise NoScript(
                "a script launches one call at a time; pass on the record's rerun command"
            )
        folder, script = os.environ.get(FOLDER_VARIABLE), self.script_for(record)
        may_save, elements = not is_folded(script.run.case), sum(script.run.case.sizes.values())
        if folder and not may_save:
            raise NoScript("a huge case's inputs exist only on the device; leave out -o")
        if script.run.view and self.backend != "torch":
            raise NoScript("there is a script for a view in torch alone")
        if not folder and script.compares and effort(script.run.case).part:
            raise NoScript("a script solves its case whole; shrink this one first, or give -o DIR")
        if folder:
            script = replace(script, saved=self.exact_values(record, script.run))
        elif BYTES_PER_ELEMENT[script.compares] * elements > host_memory():
            raise NoScript("a script holds whole tensors, and these exceed this host's memory")
        text = script.text()
        self.session.pool.close()
        with tempfile.TemporaryDirectory() as scratch:
            path = save(Path(folder or scratch), text, script.arrays())
            print(printable(str(path)) if folder else text.rstrip(), flush=True)
            failed, words = self.run_once(script, path)
        is_mismatch = record.failed and script.kind not in FAULTS
        if not record.failed:
            tell(f"{record.case} passes here, and its script ends with: {words}")
        elif failed and words.startswith("FAILED") == is_mismatch:
            tell(f"The script shows the failure: {words}")
        else:
            tell(f"The script does not show the failure. It ends with: {words}")
            if may_save and not folder:
                tell("With -o DIR it gets the suite's exact inputs and bounds, which may show it.")

    def script_for(self, record: Record) -> Script:
        """It is made to be passed on, so it has neither the worker's output nor the host."""
        case, lineup, symptom = self.check.case, self.session.lineup, first_symptom(record)
        failure = f"{record.case} passed."
        if symptom:
            failure = f"{headline(leading_failure(record))}: {record.case}\n{symptom.reasons[0]}"
        own, gpu = lineup.frameworks[self.backend], lineup.gpu
        where = f"cuDNN {own.cudnn_version}, {gpu.model}, driver {gpu.driver}" if gpu else "CPU"
        versions = f"{self.backend} {own.version}, {where}"
        if self.options.cudnn:
            versions += f". Choose that cuDNN with {self.library_variable}"
        kind = symptom.kind if symptom else None
        # A framework may report a fault in another pass than the one that caused it.
        is_known = kind not in FAULTS or BACKENDS[self.backend].is_direct
        passes = (symptom.pass_name,) if symptom and symptom.pass_name and is_known else case.passes
        settings = self.session.pool.settings
        promised = settings.deterministic and promises_repeats(case, self.backend)
        timeout = self.session.runner.context.for_case(case).timeout
        return Script(
            self.runs(passes)[0],
            replace(settings, backend=self.backend, deterministic=promised),
            self.bounds_for,
            self.culprit,
            failure=anonymous(failure),
            versions=anonymous(versions),
            kind=kind,
            fill=self.failed_fill(record),
            seed=self.options.seed,
            repeat=self.session.runner.least_attempts,
            timeout=min(timeout + LOADING_SECONDS, MOST_SECONDS),
            compares=not (kind in FAULTS and is_folded(case)),
        )

    def runs(self, passes: tuple[str, ...]) -> tuple[Run, ...]:
        """After a sweep, on the first configuration that failed. Each graph is a run of its own."""
        check, judgement = self.check, self.judgement
        run = Run(check.case, passes, memory=check.memory or Run.memory)
        if isinstance(check, ViewCheck):
            return (replace(run, passes=check.case.passes, view=check.view),)
        if isinstance(check, SavedCallCheck) and check.call.view and self.backend == "torch":
            return (replace(run, passes=check.case.passes, view=check.call.view),)
        if isinstance(check, EngineCheck):
            engines = [*(engine for engine, _ in judgement.failed_engines), *judgement.allowed]
            if not engines:
                raise NoScript("it failed before any engine ran; leave the engine out")
            passes = check.case.passes_of(engines[0].operation) if engines[0].operation else passes
            case = check.swept_case(engines[0].operation)
            return (replace(run, case=case, passes=passes, engine=engines[0]),)
        if not (BACKENDS[self.backend].is_direct and check.case.convolves):
            return (run,)
        heard = {
            name: Engine(call.engine, call.operation, tuple(call.knobs.items()))
            for name, calls in judgement.calls.items()
            for call in calls
            if call.engine is not None
        }
        return tuple(replace(run, passes=(name,), engine=heard.get(name)) for name in passes)

    def bounds_for(self, case: Case, inputs: Tensors) -> Bounds:
        solve = partial(self.check.reference, **case.parameters)
        return op_of(case).bounds(case, Problem(Fill.REAL, inputs, solve, np.random.default_rng(0)))

    def failed_fill(self, record: Record) -> str | None:
        symptom = first_symptom(record)
        named = re.search(r"\(([^()]+) fill\)", symptom.reasons[0]) if symptom else None
        return named[1] if named else None

    def exact_values(self, record: Record, run: Run) -> Tensors:
        """Of the fill that failed, with what the engine of each pass is allowed."""
        check, context, limits = self.check, self.session.runner.context, {}
        if isinstance(check, EngineCheck):
            trials = check.trials_for(run.case, context)
        else:
            trials = check.trials(context)
        trial = next((own for own in trials if own.label == self.failed_fill(record)), trials[0])
        if not trial.bounds or (run.view and run.view.left_to_the_framework(run.case)):
            raise NoScript("the right values of this case depend on its run; leave out -o")
        judgement = self.judgement
        calls = [call for name in run.passes for call in judgement.calls.get(name, [])]
        allowance = op_of(run.case).allowance(run.case, None if judgement.fault else calls)
        if run.engine and not judgement.fault:
            allowance = judgement.allowed.get(run.engine, allowance)
        for name, bound in trial.bounds.items():
            limits[name] = sum(allowance(name, trial.problem).values(), bound)
        kinds: dict[str, Any] = {"input": trial.inputs, "want": trial.expected, "bound": limits}
        kinds["own"] = run.case.own
        return {f"{k}_{name}": np.asarray(a) for k, own in kinds.items() for name, a in own.items()}

    @property
    def library_variable(self) -> str:
        return "LD_LIBRARY_PATH" if BACKENDS[self.backend].is_direct else "LD_PRELOAD"

    def run_once(self, script: Script, path: Path) -> tuple[bool, str]:
        """With the interpreter, the library and the card of the backend's workers."""
        pool, cudnn = self.session.pool, self.options.cudnn
        backend = replace(BACKENDS[self.backend], python=pool.pythons.get(self.backend))
        variables = environment(backend, pool.settings, pool.gpu)
        variables |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        if cudnn:
            places = [cudnn] if backend.is_direct else [*map(str, parts(Path(cudnn)))]
            inherited = variables.get(self.library_variable, "").split(":")
            variables[self.library_variable] = ":".join(filter(None, places + inherited))
        command = [backend.python or sys.executable, str(path)]
        return try_out(command, variables, min(script.timeout * (1 + script.repeat), MOST_SECONDS))


def first_symptom(record: Record) -> Symptom | None:
    return leading_failure(record).symptoms[0] if record.failed else None
