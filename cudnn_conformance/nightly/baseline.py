"""The nights of a home folder, and the run that they are held against."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from ..gate import evidence, load_run
from ..records.folder import RESULTS_FILE, RUN_FILE, FolderError, now

BASELINE, ACCEPTED = "baseline", "accepted.json"
NIGHT = re.compile(r"(\d{4}-\d\d-\d\d)(?:-(\d+))?")


def nights_in(home: Path) -> list[Path]:
    """The oldest first. One that was killed before its phases were merged is left out."""
    named = (
        (NIGHT.fullmatch(file.parent.name), file.parent) for file in home.glob(f"*/{RUN_FILE}")
    )
    dated = [(match[1], int(match[2] or 1), folder) for match, folder in named if match]
    return [folder for *_, folder in sorted(dated)]


def accept_baseline(home: Path, folder: Path | None, allow_cpu: bool) -> str:
    """As a copy, so that old nights can be deleted."""
    folder = folder or next(reversed(nights_in(home)), None)
    if folder is None:
        raise FolderError(f"{home} has no night yet; name a run, or another --home")
    run = load_run(folder)
    for problem in (*evidence.flaws(run), *evidence.doubts(run, allow_cpu)):
        raise FolderError(f"Not accepted: {problem}")

    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        for name in (RUN_FILE, RESULTS_FILE):
            shutil.copyfile(folder / name, draft / name)
        (draft / ACCEPTED).write_text(json.dumps({"run": str(folder.absolute()), "time": now()}))
        if (home / BASELINE).exists():
            previous = home / f"{BASELINE}.previous"
            shutil.rmtree(previous, ignore_errors=True)
            (home / BASELINE).rename(previous)
        draft.rename(home / BASELINE)
    failures = sum(1 for _, test, _ in run.failures() if not test.is_fuzzed)
    return f"{folder} is the baseline now. Its failures, which no longer block: {failures:,}."
