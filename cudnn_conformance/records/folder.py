"""A run's folder: run.json and results.jsonl."""

import fcntl
import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from ..host.files import replacing
from .codec import UNREADABLE, decoded, encoded
from .schema import Record

FORMAT = 1
RUN_FILE, RESULTS_FILE = "run.json", "results.jsonl"
KEYS_OF_AN_END = ("ended", "records", "stopped_early", "harness_errors", "stale_known_issues")


class FolderError(Exception):
    pass


def held(path: Path) -> BinaryIO:
    """Locked until it is closed, or its process ends in any way."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise FolderError(f"{path.parent} is in use by a run that is still going") from None
    except OSError:
        pass  # some clusters' file systems have no locks
    return file


def check_unused(folder: Path) -> None:
    if (folder / RUN_FILE).exists() or (folder / RESULTS_FILE).exists():
        raise FolderError(f"{folder} already holds a run; name a new folder")
    if folder.exists() and not folder.is_dir():
        raise FolderError(f"{folder} is a file, not a folder")


def new_folder(parent: Path, name: str = "") -> Path:
    """By default named by the time, and never one that another run has just taken."""
    parent.mkdir(parents=True, exist_ok=True)
    stamp = name or f"{datetime.now():%Y-%m-%d-%H%M%S}"
    for number in count(1):
        folder = parent / (stamp if number == 1 else f"{stamp}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


class RunFolder:
    """Whenever the process dies or the disk fills up, both files are whole."""

    def __init__(self, path: Path) -> None:
        """No other process gets it, until `close`."""
        self.path = path
        self.run: dict[str, Any] = {}
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
            self.results = held(path / RESULTS_FILE)

    def close(self) -> None:
        self.results.close()

    def begin(self, **description: Any) -> None:
        if (self.path / RUN_FILE).exists() or (self.path / RESULTS_FILE).stat().st_size:
            check_unused(self.path)
        self.update(format=FORMAT, started=now(), finished=False, **description, planned=[])

    def go_on(self, run: dict[str, Any], whole_bytes: int) -> None:
        with writing(path := self.path / RESULTS_FILE), path.open("r+b") as file:
            file.truncate(whole_bytes)
            file.seek(max(whole_bytes - 1, 0))
            if file.read() not in (b"", b"\n"):
                file.write(b"\n")
        self.run = {key: value for key, value in run.items() if key not in KEYS_OF_AN_END}
        self.update(finished=False, resumed=[*run.get("resumed", []), now()])

    def update(self, **keys: Any) -> None:
        self.run |= keys
        with writing(self.path / RESULTS_FILE):
            os.fsync(self.results.fileno())  # first, as the description counts them
        write_description(self.path, self.run)

    def append(self, record: Record) -> None:
        append_line(self.path / RESULTS_FILE, record)


def write_description(folder: Path, description: dict[str, Any]) -> None:
    with writing(path := folder / RUN_FILE), replacing(path) as file:
        file.write(encoded(description) + b"\n")


def append_line(path: Path, value: Any) -> None:
    """All of it or nothing."""
    with writing(path):
        size = path.stat().st_size if path.exists() else 0
        try:
            with path.open("ab") as file:
                file.write(encoded(value) + b"\n")
        except OSError:
            os.truncate(path, size)
            raise


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FolderError(f"cannot write {path}: {error.strerror}") from None


def read_description(folder: Path) -> dict[str, Any]:
    if not (folder / RUN_FILE).is_file():
        raise FolderError(f"{folder} is not a run's folder: it has no {RUN_FILE}")
    run = None
    with reading(), suppress(*UNREADABLE):
        run = json.loads((folder / RUN_FILE).read_bytes())
    if not isinstance(run, dict):
        raise FolderError(f"{folder / RUN_FILE}: damaged, as it is not a JSON object")
    if run.get("format") != FORMAT:
        raise FolderError(
            f"{folder} has the format {run.get('format')!r}; this release reads {FORMAT}"
        )
    return run


def record_lines(folder: Path) -> Iterator[tuple[int, int, bytes]]:
    """The number, the offset and the bytes of each line that is not blank."""
    with reading(), (folder / RESULTS_FILE).open("rb", buffering=2**20) as lines:
        offset = len(BOM_UTF8) * (lines.read(len(BOM_UTF8)) == BOM_UTF8)
        lines.seek(offset)
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield number, offset, line
            offset += len(line)


def read_records(folder: Path) -> Iterator[Record]:
    for number, _, line in record_lines(folder):
        yield record_at(folder, number, line)


def record_at(folder: Path, number: int, line: bytes) -> Record:
    try:
        return decoded(line)
    except UNREADABLE as error:
        raise FolderError(f"{folder / RESULTS_FILE}, line {number}: damaged: {error}") from None


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FolderError(f"{error.filename}: {error.strerror}") from None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
