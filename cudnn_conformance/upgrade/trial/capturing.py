"""Capturing the user's program on one side."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ...capture.case_file import CaseFile
from ...capture.recording import Recording
from ...capture.workload import Workload, workload_in
from ...host.children import how_it_ended
from ...ops.lists import lines_in
from ...records.folder import FolderError
from .sides import Side


def captured(
    command: Sequence[str], side: Side, name: str, file: Path, tell: Callable[[str], None]
) -> Workload:
    """On each side, as a framework may give one cuDNN work that it keeps from another."""
    words, variables = side.program(command)
    tell(f"Capturing the program on the {name}.")
    with tempfile.TemporaryDirectory(prefix="cudnn-capture-", ignore_cleanup_errors=True) as logs:
        recording = Recording(words, CaseFile(file, errors_only=False), Path(logs))
        recording.start(variables)
        recording.follow()
    recording.relay.stand_down()
    recording.save(ending := [*recording.ending()])
    for line in (*ending, *recording.summary()):
        tell(line)
    ledger = recording.ledger
    workload = workload_in(lines_in(file))
    if recording.relay.has_signalled:
        raise KeyboardInterrupt
    if code := recording.process.returncode:
        failure = f"the program {how_it_ended(code)} on the {name}"
        if name == "baseline":
            raise FolderError(f"{failure}. Let it end by itself, after a few steps")
        workload.doubts.append(failure)
    if ledger.versions:
        workload.libraries[name] = " ".join(sorted(ledger.versions))
    return workload
