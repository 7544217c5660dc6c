"""The log files of a running program, one per process, which are read and emptied as they grow."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import holes
from .holes import free_up_to, is_running
from .ledger import Ledger
from .listener import Listener

CHUNK_BYTES = 2**22
MAX_UNREAD_BYTES = 2**30  # of all files together
AWAKE = 64  # the listeners that keep the end of their log, of those that wrote last


class Logs:
    """A pipe would mix up the messages of several processes, and stall or kill them with us."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        self.listeners: dict[str, Listener] = {}  # by process id
        self.offsets: dict[str, int] = {}
        self.awake: list[str] = []  # the latest last
        self.skipped_bytes, self.is_lost = 0, False
        with (folder / "trial").open("wb") as trial:
            free_up_to(trial.fileno(), 1)
        (folder / "trial").unlink()

    def variables(self, errors_only: bool) -> dict[str, str]:
        destination = str(self.folder).replace("%", "%%") + "/%i"
        return {"CUDNN_LOGLEVEL_DBG": "2" if errors_only else "3", "CUDNN_LOGDEST_DBG": destination}

    def read_some(self) -> bool:
        """Says whether there was anything."""
        sizes = self.sizes()
        for name, size in sizes.items():
            if name not in self.offsets or size < self.offsets[name]:  # a new program has that id
                self.offsets[name], self.listeners[name] = 0, Listener(self.ledger)
        unread = {name: n for name, size in sizes.items() if (n := size - self.offsets[name])}
        is_too_much = sum(unread.values()) > MAX_UNREAD_BYTES
        for name, count in unread.items():
            with suppress(FileNotFoundError):
                self.read(name, skip=max(count - CHUNK_BYTES, 0) * is_too_much)
        self.awake = [*(name for name in self.awake if name not in unread), *unread]
        while len(self.awake) > max(AWAKE, len(unread)):
            self.listeners[self.awake.pop(0)].rest()
        return bool(unread)

    def sizes(self) -> dict[str, int]:
        try:
            return {entry.name: entry.stat().st_size for entry in os.scandir(self.folder)}
        except FileNotFoundError:
            self.is_lost = True
            return {}

    def read(self, name: str, skip: int) -> None:
        with (self.folder / name).open("r+b", buffering=0) as file:
            chunk = os.pread(file.fileno(), CHUNK_BYTES, self.offsets[name] + skip)
            self.offsets[name] += skip + len(chunk)
            free_up_to(file.fileno(), self.offsets[name])
        if skip:
            self.skipped_bytes += skip
            self.listeners[name].splitter.forget()
        self.listeners[name].feed(chunk.decode(errors="replace"))

    def finish(self) -> None:
        """A process that outlives the program may never stop writing."""
        ends = self.sizes()
        while self.read_some():
            if all(self.offsets.get(name, end) >= end for name, end in ends.items()):
                break
        for listener in self.listeners.values():
            listener.feed("", is_last=True)

    def leave(self) -> list[str]:
        """The processes that still run. One of ours stays, or their logs would fill the disk."""
        names = [name for name in self.sizes() if is_running(name)]
        descriptors = {name: os.open(self.folder / name, os.O_WRONLY) for name in names}
        if descriptors:
            pairs = (str(word) for pair in descriptors.items() for word in pair)
            subprocess.Popen(
                [sys.executable, "-I", holes.__file__, *pairs],
                pass_fds=[*descriptors.values()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return names
