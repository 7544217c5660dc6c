"""How many precompiled configurations a second the engine sweep builds, runs and judges.

    python -m benchmarks.engines --processes 10

It sweeps fuzzed convolutions with the real command, and times it from outside. The clock starts at
the first record, once the workers are up, and stops at the last. It includes the references, the
heuristics, both fills and the guard bands.
"""

import argparse
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from cudnn_conformance.host.launch import pytest_command, pytest_environment
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.fuzzing import fuzzed
from cudnn_conformance.records.folder import RESULTS_FILE

CASES_PER_PROCESS_SECOND = 8  # more than can be done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=30)
    given, pytest_options = parser.parse_known_args()

    # Uneven padding would time the retries of known failures instead.
    drawn = fuzzed(CASES_PER_PROCESS_SECOND * given.processes * given.seconds * 2, seed=0)
    ids = [case.id for case in drawn if isinstance(case, Conv) and not case.uneven_padding]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.txt").write_text("\n".join(ids))
        options = ["--cases", f"{folder}/cases.txt", "--report-dir", f"{folder}/run"]
        options += ["--backend", "cupy", "--engines", "precompiled", "-k", "precompiled-engines"]
        options += ["-n", str(given.processes if given.processes > 1 else 0), *pytest_options]
        command = pytest_command(options)
        with subprocess.Popen(command, env=pytest_environment(), stdout=subprocess.DEVNULL) as run:
            seen = list(watched(run, Path(folder, "run", RESULTS_FILE), given.seconds))
            run.send_signal(signal.SIGINT)
    if len(seen) < 2:
        raise SystemExit("The sweep did not get going.")

    seconds, runs = seen[-1][0] - seen[0][0], sum(count for _, count in seen[1:])
    print(
        f"{given.processes} processes: {runs:,} configurations of {len(seen) - 1:,} cases "
        f"in {seconds:.1f} s, or {runs / seconds:,.0f} a second"
    )


def watched(run: subprocess.Popen[bytes], file: Path, seconds: int) -> Iterator[tuple[float, int]]:
    """When each record came, and how many configurations it ran."""
    began, position = None, 0
    while run.poll() is None and (began is None or time.monotonic() < began + seconds):
        time.sleep(0.05)
        if file.exists():
            with file.open("rb") as records:
                records.seek(position)
                lines = [line for line in records if line.endswith(b"\n")]
            position += sum(map(len, lines))
            for passes in (json.loads(line)["engines"] or {} for line in lines):
                began = began or time.monotonic()
                yield time.monotonic(), sum(sum(p["ran"].values()) for p in passes.values())


if __name__ == "__main__":
    main()
