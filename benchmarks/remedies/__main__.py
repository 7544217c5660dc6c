"""Tries each remedy. Exits with 1 if one does not cure, or if its defect did not show without it.

python -m benchmarks.remedies [WORD]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cudnn_conformance.numerics import Verdict
from cudnn_conformance.records import Record
from cudnn_conformance.records.folder import RUN_FILE, read_records
from cudnn_conformance.records.known_file import shipped_issues
from cudnn_conformance.upgrade.errata import can_be_blocked

from .. import COMMAND
from .runs import TRIALS

Outcome = tuple[str, bool | None, bool, str]  # an issue, met, cured and the evidence
Setting = tuple[str, bool]  # the options, and whether the errata file is in force


def records_of(setting: Setting, cases: list[str], folder: Path) -> list[Record]:
    options, is_blocked = setting
    errata = {"CUDNN_ERRATA_JSON_FILE": str(folder.parent / "errata.json")} if is_blocked else {}
    words = [*options.split(), *(f"--case={case}" for case in cases), f"--report-dir={folder}"]
    command = [*COMMAND, "run", "--device=gpu", *words]
    subprocess.run(command, env=os.environ | errata, stdout=subprocess.DEVNULL)
    return [*read_records(folder)] if (folder / RUN_FILE).exists() else []


def by_runs(word: str, scratch: Path, threads: ThreadPoolExecutor) -> Iterator[Outcome]:
    with (scratch / "errata.json").open("w") as file:
        subprocess.run([*COMMAND, "errata"], stdout=file, check=True)
    trials = [(issue, trial) for issue, own in TRIALS.items() if word in issue for trial in own]
    cases: dict[Setting, list[str]] = defaultdict(list)
    for _, trial in trials:
        for side, is_blocked in ((trial.met, False), (trial.cured, trial.errata)):
            if side:
                case, _, options = side.partition(" ")
                cases[options, is_blocked].append(case)
    folders = (scratch / str(number) for number in range(len(cases)))
    runs = dict(zip(cases, threads.map(records_of, cases, cases.values(), folders), strict=True))

    def records(side: str, is_blocked: bool) -> list[Record]:
        case, _, options = side.partition(" ")
        ran = (r for r in runs[options, is_blocked] if r.verdict is not Verdict.UNSUPPORTED)
        return [record for record in ran if record.case == case]

    engines = {entry["id"]: entry.get("engine", []) for entry in shipped_issues()}
    for issue, trial in trials:
        before, after = records(trial.met, False) if trial.met else [], records(*trial[1:])
        met = any(symptom.known == issue for record in before for symptom in record.symptoms)
        pins = sorted({pin for record in after for pin in record.pins()})
        is_heard = trial.errata and any(can_be_blocked(p) and p in engines[issue] for p in pins)
        failures = [symptom.known or symptom.cause for r in after for symptom in r.symptoms]
        words = f"{trial.cured}{' under errata' * trial.errata}: {' '.join(failures or pins)}"
        yield issue, met if trial.met else None, bool(after) and not (failures or is_heard), words


def by_programs(framework: str) -> list[Outcome]:
    command = [sys.executable, "-m", f"{__package__}.in_{framework}"]
    variables = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE)
    ending = [(framework, None, False, "its programs did not finish")] * bool(done.returncode)
    return [*map(json.loads, done.stdout.splitlines()), *ending]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="of the runs, only such issues")
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as threads:
        programs = threads.map(by_programs, ("torch", "jax"))
        outcomes = [*by_runs(parser.parse_args().word, Path(scratch), threads)]
        outcomes += [outcome for own in programs for outcome in own]
    for issue, met, cured, words in outcomes:
        before = {True: "met", False: "NOT MET", None: "not provoked"}[met]
        print(f"{issue}: {before}, {'cured' if cured else 'NOT CURED'} ({words})")
    sys.exit(not all(cured and met is not False for _, met, cured, _ in outcomes))
