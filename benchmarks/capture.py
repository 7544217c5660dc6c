"""What `capture` costs a ResNet-50 step, and how fast `import` reads a log.

python -m benchmarks.capture steps
python -m benchmarks.capture import LOG
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import COMMAND

COPIES, ROUNDS, STEPS = 3, 6, 8
GIGABYTE = 10**9


def take_turns(batch: int) -> None:
    """Print the median time of a few steps for each line that is read."""
    import torch

    from .networks import WORKLOADS, training_step

    _, step = training_step(WORKLOADS["resnet50"]._replace(shape=(batch, 3, 224, 224)))

    def timed() -> float:
        began = time.perf_counter()
        step()
        torch.cuda.synchronize()
        return time.perf_counter() - began

    print(timed(), flush=True)
    for _ in sys.stdin:
        print(statistics.median(timed() for _ in range(STEPS)), flush=True)


def steps(batch: int, folder: Path) -> None:
    """The programs live side by side and take turns, so that the machine's moods hit all alike."""
    program = [sys.executable, "-m", "benchmarks.capture", "turns", "--batch", str(batch)]
    capture = [*COMMAND, "capture", "-o", str(folder / "cases.txt")]
    ways = {"plain": program, "errors only": [*capture, "--errors-only", "--", *program]}
    started = [
        (way, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        for way, command in [*ways.items()] * COPIES + [("all calls", [*capture, "--", *program])]
    ]
    seconds: dict[str, list[float]] = {way: [] for way, _ in started}
    for turn in range(ROUNDS + 1):
        for way, process in started:
            assert process.stdin
            assert process.stdout
            process.stdin.write(b"\n" * bool(turn))
            seconds[way] += [float(process.stdout.readline())] * bool(turn)
    plain = statistics.median(seconds["plain"])
    for way, times in seconds.items():
        median = statistics.median(times)
        spread = f"{1000 * min(times):.2f} to {1000 * max(times):.2f}"
        print(f"{way}: {1000 * median:.2f} ms a step ({spread}), {median / plain - 1:+.1%}")
    sys.stdout.flush()
    with ThreadPoolExecutor(len(started)) as threads:
        threads.map(subprocess.Popen.communicate, [process for _, process in started])


def reading(log: Path, folder: Path) -> None:
    with (large := folder / "large.log").open("wb") as file:
        while file.tell() < GIGABYTE:
            with log.open("rb") as source:
                file.writelines(iter(lambda: source.read(2**20), b""))
    began = time.perf_counter()
    cases = subprocess.run([*COMMAND, "import", large], capture_output=True).stdout.count(b"\n")
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    size = f"{large.stat().st_size / GIGABYTE:.2f} GB"
    print(f"{size}: {cases} cases in {seconds:.1f} s and {peak.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("steps", "import", "turns"))
    parser.add_argument("log", nargs="?", type=Path, help="repeated until it fills 1 GB")
    parser.add_argument("--batch", type=int, default=64)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.what == "import":
            reading(given.log or parser.error("import needs a LOG"), Path(scratch))
        elif given.what == "steps":
            steps(given.batch, Path(scratch))
        else:
            take_turns(given.batch)
