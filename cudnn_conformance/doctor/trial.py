"""One tiny real case per op, run and judged as in any other run."""

import re
import tempfile
from pathlib import Path

from ..host import cache
from ..host.launch import pytest_command, pytest_environment
from ..ops import OPS
from ..records.folder import RESULTS_FILE, read_records
from .facts import CaseResult, Trial
from .processes import Ending, run_for

CANARIES = {name: op.canary for name, op in OPS.items()}
CASE_SECONDS = 60
RUN_SECONDS = 600


def run_trial(backend: str) -> Trial:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--device", "gpu", "--backend", backend, "--report-dir", folder, "--color=no"]
        options += ["--case-timeout", str(CASE_SECONDS), "-o", f"cache_dir={folder}/cache"]
        options += [word for case in CANARIES.values() for word in ("--case", case)]
        environment = pytest_environment() | {cache.VARIABLE: cache.OFF}
        ending = run_for(RUN_SECONDS, pytest_command(options), environment)
        records = read_records(Path(folder)) if Path(folder, RESULTS_FILE).exists() else []
        found = {r.case: CaseResult(r.case, r.verdict.value, r.reason) for r in records}
    results = {op: found[case] for op, case in CANARIES.items() if case in found}
    return Trial(results, None if len(results) == len(CANARIES) else why_stopped(ending))


def why_stopped(ending: Ending) -> str:
    complaints = re.findall(r"^(?:ERROR:|E ) *(.+)", ending.output, re.MULTILINE)
    last_words = (complaints or ending.output.splitlines())[-1:]
    return ": ".join([f"the run {ending.how}", *last_words])
