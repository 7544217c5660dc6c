"""How long the suite takes, from the command to its end. Other options go to pytest.

python -m benchmarks.speed floor --backend torch        against a plain pytest file
python -m benchmarks.speed floor --backend jax --every 16
python -m benchmarks.speed against --older CLONE -n 8   against a commit of the past
python -m benchmarks.speed tier -n 8                    any run, with its counts
python -m benchmarks.speed collect
python -m benchmarks.speed scale -n 8                   1,000 fuzzed cases against 10,000
"""

import argparse
import os
import re
import statistics
import sys
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

from cudnn_conformance.host.launch import ROOT
from cudnn_conformance.records.folder import new_folder

from .detection.faults import kind_of
from .ops import tier
from .running import Measured, empty_caches, engine_runs_in, measure, records_in, run_suites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("what", choices=("floor", "against", "tier", "collect", "scale"))
    parser.add_argument("--into", type=Path, help="where the runs go (default: under reports/)")
    parser.add_argument("--backend", default="torch,jax,cupy")
    parser.add_argument("--every", type=int, default=1, help="floor: the plain file's sample")
    parser.add_argument("--older", type=Path, help="against: a clone at an older commit")
    parser.add_argument("--rounds", type=int, default=1, help="against: the runs of each side")
    parser.add_argument("--usual", type=int, default=1000, help="scale: the smaller run's cases")
    given, options = parser.parse_known_args()
    folder = (given.into or new_folder(Path("reports"))).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    options += ["--backend", given.backend]
    match given.what:
        case "floor":
            floor(folder, given.backend, given.every, options)
        case "against":
            against(folder, given.older.absolute(), given.rounds, options)
        case "tier":
            whole_tier(folder, options)
        case "collect":
            collect(folder, options)
        case "scale":
            scale(folder, given.usual, options)


IN_THE_PLAIN_FILE = ("conv", "convtranspose", "pool", "bnorm", "rnn")
OPS_TEST = re.compile(rf"::test_(?:{'|'.join(IN_THE_PLAIN_FILE)})\[([^/\s]+)-[a-z]+[]/]")


def show(title: str, run: Measured) -> None:
    print(f"{title:<24}{run.seconds:>7.1f} s   {run.last_line}", flush=True)


def floor(folder: Path, backend: str, every: int, options: list[str]) -> None:
    cases, sample, times = (folder / name for name in ("cases.txt", "sample.txt", "plain.xml"))
    # Attention's time is that of cuDNN's compiler, whoever calls it.
    ids = [case.id for case in tier("standard") if kind_of(case) in IN_THE_PLAIN_FILE]
    ids = list(dict.fromkeys(ids))
    cases.write_text("\n".join(ids))
    sample.write_text("\n".join(ids[every // 2 :: every]))
    with empty_caches() as caches:
        ours = run_suites(folder / "run", "--cases", str(cases), *options, variables=caches)
    show("The suite", ours)

    command = [sys.executable, "-m", "pytest", "benchmarks/plain", "-q", "--tb=no"]
    variables = {"PLAIN_FRAMEWORK": backend, "PLAIN_CASES": str(sample)}
    # By default JAX takes three quarters of a card, which others may be using.
    variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with empty_caches() as caches:
        plain = measure(
            [*command, f"--junit-xml={times}"], folder / "plain.log", variables | caches
        )
    show("The plain file", plain)
    # The first test pays for the framework's start.
    _, *later = (float(test.attrib["time"]) for test in ElementTree.parse(times).iter("testcase"))
    whole = plain.seconds + statistics.mean(later) * (len(ids) - len(later) - 1)
    if every > 1:
        print(f"At that rate, all {len(ids):,} cases would take it {whole:.0f} s.")
    print(f"The suite takes {ours.seconds / whole:.2f} times as long.")


def against(folder: Path, older: Path, rounds: int, options: list[str]) -> None:
    """On the cases that the options select in the older clone. Each side has its own caches."""
    command = [sys.executable, "-m", "pytest", "suites", "-q", "-p", "xdist", *options]
    trees = {"older": older, "today's": ROOT}
    paths = {
        n: os.pathsep.join([str(t), os.environ.get("PYTHONPATH", "")]) for n, t in trees.items()
    }
    listed = folder / "collect.log"
    measure([*command, "--collect-only"], listed, {"PYTHONPATH": paths["older"]}, older)
    ids = dict.fromkeys(OPS_TEST.findall(listed.read_text()))
    (cases := folder / "cases.txt").write_text("\n".join(ids))
    print(f"{len(ids):,} cases")

    with ExitStack() as stack:
        caches = {name: stack.enter_context(empty_caches()) for name in trees}
        for number, name in product(range(1, rounds + 1), trees):
            into = folder / f"{name[:5]}{number}"
            own = [*command, "--cases", str(cases), "--report-dir", str(into)]
            variables = caches[name] | {"PYTHONPATH": paths[name]}
            run = measure(own, into.with_suffix(".log"), variables, trees[name])
            show(f"Run {number} of {name} code", run)
            if runs := engine_runs_in(into):
                print(f"{runs:,} engine runs, or {runs / run.seconds:,.0f} a second", flush=True)


def whole_tier(folder: Path, options: list[str]) -> None:
    with empty_caches() as caches:
        show("The run", run_suites(folder / "run", *options, variables=caches))
    records, runs = records_in(folder / "run"), engine_runs_in(folder / "run")
    cases = {record["case"] for record in records}
    print(f"{len(cases):,} cases, {len(records):,} tests, {runs:,} engine runs")


def collect(folder: Path, options: list[str]) -> None:
    command = [sys.executable, "-m", "pytest", "suites", "--collect-only", *options]
    runs = [measure(command, folder / "collect.log") for _ in range(5)]
    show(
        "The median of five",
        Measured(statistics.median(r.seconds for r in runs), runs[0].last_line),
    )


def scale(folder: Path, usual: int, options: list[str]) -> None:
    runs = {}
    for count in (usual, 10 * usual):
        runs[count] = run_suites(folder / f"fuzz{count}", "--fuzz", str(count), *options)
        show(f"{count:,} cases", runs[count])
    small, large = runs.values()
    print(f"Ten times the cases take {large.seconds / small.seconds:.1f} times as long.")
    for kind, peak in small.peak_bytes.items():
        sizes = (size / 2**20 for size in (peak, large.peak_bytes[kind]))
        print("The largest {} process: {:,.0f} MB, then {:,.0f}".format(kind, *sizes))


if __name__ == "__main__":
    main()
