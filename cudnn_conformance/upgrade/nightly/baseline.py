"""The nights of a home folder, and the run that they are held against."""

import filecmp
import json
import re
import shutil
import tempfile
from pathlib import Path

from ...records.folder import RESULTS_FILE, RUN_FILE, FolderError, now
from ..gate import evidence, load_run

BASELINE, PREVIOUS, ACCEPTED = "baseline", "baseline.previous", "accepted.json"
RUN_FILES = (RUN_FILE, RESULTS_FILE)
NIGHT = re.compile(r"(\d{4}-\d\d-\d\d)(?:-(\d+))?")


def nights_in(home: Path, with_the_file: str = RUN_FILE) -> list[Path]:
    """The oldest first. By default, one that was killed before it was merged is left out."""
    folders = (file.parent for file in home.glob(f"*/{with_the_file}"))
    named = ((NIGHT.fullmatch(folder.name), folder) for folder in folders)
    dated = [(match[1], int(match[2] or 1), folder) for match, folder in named if match]
    return [folder for *_, folder in sorted(dated)]


def check_is_an_accepted_copy(folder: Path) -> None:
    """Or is not there. Only such a folder is ever moved or deleted."""
    names = {file.name for file in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_symlink() or (folder.exists() and ACCEPTED not in names and not is_empty(folder)):
        raise FolderError(f"Not accepted: `accept` did not make {folder}; move it away first")
    if added := names - {*RUN_FILES, ACCEPTED}:
        raise FolderError(f"Not accepted: {folder / min(added)} would be lost; move it away first")


def is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())


def accept_baseline(home: Path, folder: Path | None, allow_cpu: bool) -> str:
    """As a copy, so that old nights can be deleted."""
    folder = folder or next(reversed(nights_in(home)), None)
    if folder is None:
        raise FolderError(f"{home} has no night yet; name a run, or another --home")
    run = load_run(folder)
    for problem in (*evidence.flaws(run), *evidence.doubts(run, allow_cpu)):
        raise FolderError(f"Not accepted: {problem}")

    baseline, previous = home / BASELINE, home / PREVIOUS
    check_is_an_accepted_copy(baseline)
    if len(filecmp.cmpfiles(folder, baseline, RUN_FILES, shallow=False)[0]) == len(RUN_FILES):
        return f"{folder} is the baseline already."
    check_is_an_accepted_copy(previous)

    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        for name in RUN_FILES:
            shutil.copyfile(folder / name, draft / name)
        (draft / ACCEPTED).write_text(json.dumps({"run": str(folder.absolute()), "time": now()}))
        if baseline.exists() and not is_empty(baseline):
            if previous.exists():
                previous.rename(Path(scratch, "old"))
            baseline.rename(previous)
        draft.rename(baseline)
    failures = sum(1 for _, test, _ in run.failures() if not test.is_fuzzed)
    return f"{folder} is the baseline now. Its failures, which no longer block: {failures:,}."
