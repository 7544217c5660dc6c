"""How often each rule flags a sound result, on the very outputs of a run.

    pytest suites --fuzz 10000 -n 8 -p benchmarks.detection.alarms --report-dir RUN
    python -m benchmarks.detection.alarms RUN

As a plugin, it notes in the run's folder which peers objected. A result counts as sound unless it
matches a known issue, each of which has a second route. So any other failure is our false alarm,
until a second route says otherwise.
"""

import sys
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.cases import Case
from cudnn_conformance.checks import base
from cudnn_conformance.checks.judge import Judgement, judge
from cudnn_conformance.numerics.trial import Trial
from cudnn_conformance.ops import parse_case
from cudnn_conformance.records.folder import read_description
from cudnn_conformance.workers.messages import Execution

from ..running import records_in
from .rules import OURS, RULES, objecting_peers

PEERS_FILE = "peers.tsv"

objecting: set[str] = set()  # in the test at hand


def judge_with_peers(
    case: Case, trials: Sequence[Trial], execution: Execution, on_gpu: bool
) -> Judgement:
    fills = (
        (result.tensors, trials[result.fill].as_run(result.tensors)[0])
        for result in execution.passes
    )
    objecting.update(objecting_peers(case, fills))
    return judge(case, trials, execution, on_gpu)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: Any) -> Generator[None]:
    objecting.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "judge", judge_with_peers)
        yield
    test = item.callspec.params
    with Path(item.config.option.report_dir, PEERS_FILE).open("a") as file:
        file.write("\t".join([test["check"].name, test["backend"], *sorted(objecting)]) + "\n")


def main(folder: Path) -> None:
    if not read_description(folder)["finished"]:
        sys.exit("The run is unfinished, so its counts would leave cases out.")
    rows = (line.split("\t") for line in (folder / PEERS_FILE).read_text().splitlines())
    peers = {(case, backend): names for case, backend, *names in rows}
    counts: dict[str, Counter[str]] = {}
    for record in records_in(folder):
        if record["verdict"] == "unsupported" or record["known"]:
            continue
        alarms = [*peers[record["case"], record["backend"]], *[OURS] * bool(record["failures"])]
        case = parse_case(record["case"])
        # The peers were not made for attention's extreme logits.
        family = "attention" if case.op == "attention" else "other ops"
        for group in (record["backend"], case.dtype, family):
            counts.setdefault(group, Counter()).update(["sound", *alarms])
        if record["failures"]:
            print("Flagged:", record["case"], record["backend"], record["verdict"])
    for group in ("", *sorted(counts, key=lambda name: (name not in BACKENDS, name))):
        cells = (f"{counts[group][rule]:,}" if group else rule for rule in ("sound", *RULES))
        print(f"{group:<10}" + "".join(f"{cell:>20}" for cell in cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
