"""How long the suite takes, from the command to its end. Other options go to pytest.

python -m benchmarks.speed floor --backend torch        against a plain pytest file
python -m benchmarks.speed floor --backend jax --every 16
python -m benchmarks.speed tier -n 8                    any run, with its counts
python -m benchmarks.speed collect
python -m benchmarks.speed scale -n 8                   1,000 fuzzed cases against 10,000
"""

import argparse
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cudnn_conformance.records.folder import new_folder

from .detection.faults import kind_of
from .ops import tier
from .running import Measured, measure, records_in, run_suites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("what", choices=("floor", "tier", "collect", "scale"))
    parser.add_argument("--into", type=Path, help="where the runs go (default: under reports/)")
    parser.add_argument("--backend", default="torch,jax,cupy")
    parser.add_argument("--every", type=int, default=1, help="floor: one case in so many")
    parser.add_argument("--usual", type=int, default=1000, help="scale: the smaller run's cases")
    given, options = parser.parse_known_args()
    folder = (given.into or new_folder(Path("reports"))).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    options += ["--backend", given.backend]
    match given.what:
        case "floor":
            floor(folder, given.backend, given.every, options)
        case "tier":
            whole_tier(folder, options)
        case "collect":
            collect(folder, options)
        case "scale":
            scale(folder, given.usual, options)


IN_THE_PLAIN_FILE = ("conv", "convtranspose", "pool", "bnorm", "rnn")


def show(title: str, run: Measured) -> None:
    print(f"{title:<24}{run.seconds:>7.1f} s   {run.last_line}", flush=True)


def floor(folder: Path, backend: str, every: int, options: list[str]) -> None:
    cases = folder / "cases.txt"
    # Attention's time is that of cuDNN's compiler, whoever calls it.
    plain_ones = [case for case in tier("standard") if kind_of(case) in IN_THE_PLAIN_FILE]
    cases.write_text("\n".join(case.id for case in plain_ones[every // 2 :: every]))
    command = [sys.executable, "-m", "pytest", "benchmarks/plain", "-q", "--tb=no"]
    variables = {"PLAIN_FRAMEWORK": backend, "PLAIN_CASES": str(cases)}
    # By default JAX takes three quarters of a card, which others may be using.
    variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # CUDA keeps on disk what cuDNN compiles, which would favour whoever runs second.
    with TemporaryDirectory() as our_cache, TemporaryDirectory() as its_cache:
        own = {"CUDA_CACHE_PATH": our_cache}
        ours = run_suites(folder / "run", "--cases", str(cases), *options, variables=own)
        show("The suite", ours)
        plain = measure(command, folder / "plain.log", variables | {"CUDA_CACHE_PATH": its_cache})
        show("The plain file", plain)
    print(f"The suite takes {ours.seconds / plain.seconds:.2f} times as long.")


def whole_tier(folder: Path, options: list[str]) -> None:
    show("The run", run_suites(folder / "run", *options))
    records = records_in(folder / "run")
    passes = (own for record in records for own in (record["engines"] or {}).values())
    runs = sum(sum(own["ran"].values()) for own in passes)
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
