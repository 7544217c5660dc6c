"""Capturing the user's program on one side."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ...capture.case_file import CaseFile
from ...capture.recording import Recording
from ...capture.workload import Workload, workload_in
from ...host.children import how_it_ended
from ...ops.lists import read_lines
from ...records.folder import FolderError
from .sides import Side


def captured(
    command: Sequence[str], side: Side, name: str, file: Path, tell: Callable[[str], None]
) -> Workload:
    """On each side, as a framework may give one cuDNN work that it keeps from another."""
    words, variables = side.program(command)
    tell(f"Capturing the program on the {name}.")
    file.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="cudnn-capture-", ignore_cleanup_errors=True) as logs:
        recording = Recording(words, CaseFile(file, errors_only=False), Path(logs))
        recording.start(variables)
        recording.follow()
    recording.relay.stand_down()
    recording.save(ending := [*recording.ending()])
    for line in (*ending, *recording.summary()):
        tell(line)
    ledger = recording.ledger
    workload = workload_in(read_lines(file)) if ledger.entries else Workload()
    workload.without_id = dict(ledger.others)
    if recording.relay.has_signalled:
        raise KeyboardInterrupt
    if code := recording.process.returncode:
        failure = f"the program {how_it_ended(code)} on the {name}"
        if name == "baseline":
            raise FolderError(f"{failure}. Let it end by itself, after a few steps")
        workload.doubts.append(failure)
    if side.identity and (others := sorted(ledger.versions - {side.identity.version})):
        workload.doubts.append(f"the program took cuDNN {', '.join(others)} on the {name}")
    return workload
