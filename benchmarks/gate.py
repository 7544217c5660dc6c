"""The time and memory of `gate` and `report` on two large runs.

    python -m benchmarks.gate

The runs are two real ones, with each record copied under other batch sizes.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path

from cudnn_conformance.records.folder import RESULTS_FILE, RUN_FILE, read_description, record_lines

RELEASED = Path(__file__).parents[1] / "tests" / "released"
IDENTITY = ("suite", "case", "backend", "variant")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--keep", metavar="FILE", help="where to leave the page")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = [enlarged(RELEASED / n, Path(folder, n), given.records) for n in ("9.14", "9.19")]
        measure("gate", *runs)
        measure("report", *runs, "-o", given.keep or f"{folder}/report.html")


def enlarged(run: Path, folder: Path, size: int) -> str:
    records, planned = [json.loads(line) for *_, line in record_lines(run)], []
    copies = (
        record | {"case": re.sub(r"-n(\d+)", rf"-n{copy}00\1", record["case"])}
        for copy in count(1)
        for record in records
    )
    folder.mkdir()
    with (folder / RESULTS_FILE).open("w") as results:
        for record in islice(copies, size):
            print(json.dumps(record), file=results)
            planned.append({key: record[key] for key in IDENTITY})
    description = read_description(run) | {"planned": planned, "records": size}
    (folder / RUN_FILE).write_text(json.dumps(description))
    return str(folder)


def measure(*words: str) -> None:
    began = time.monotonic()
    command = [sys.executable, "-m", "cudnn_conformance", *words]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds, code = time.monotonic() - began, os.waitstatus_to_exitcode(status)
    print(f"{words[0]}: {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB, exit code {code}")


if __name__ == "__main__":
    main()
