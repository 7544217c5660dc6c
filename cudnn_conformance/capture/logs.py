"""The log files of a running program, one per process, which are read and emptied as they grow."""

import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from .ledger import Ledger
from .listener import Listener

CHUNK_BYTES = 2**22
MAX_UNREAD_BYTES = 2**30  # of all files together
PUNCH_A_HOLE = 0x01 | 0x02  # FALLOC_FL_KEEP_SIZE and FALLOC_FL_PUNCH_HOLE

libc = ctypes.CDLL(None, use_errno=True)
libc.fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


def free_up_to(descriptor: int, end: int) -> None:
    """cuDNN goes on writing at its own offset, so the file cannot be made shorter."""
    if libc.fallocate(descriptor, PUNCH_A_HOLE, 0, end):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))


class Logs:
    """A pipe would mix up the messages of several processes, and stall or kill them with us."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        self.listeners: dict[str, Listener] = {}  # by process id
        self.offsets: dict[str, int] = {}
        self.skipped_bytes = 0
        with (folder / "trial").open("wb") as trial:
            free_up_to(trial.fileno(), 1)
        (folder / "trial").unlink()

    def variables(self, errors_only: bool) -> dict[str, str]:
        destination = str(self.folder).replace("%", "%%") + "/%i"
        return {"CUDNN_LOGLEVEL_DBG": "2" if errors_only else "3", "CUDNN_LOGDEST_DBG": destination}

    def read_some(self) -> bool:
        """Says whether there was anything."""
        sizes = {entry.name: entry.stat().st_size for entry in os.scandir(self.folder)}
        for name, size in sizes.items():
            if name not in self.offsets or size < self.offsets[name]:  # a new program has that id
                self.offsets[name], self.listeners[name] = 0, Listener(self.ledger)
        unread = {name: n for name, size in sizes.items() if (n := size - self.offsets[name])}
        is_too_much = sum(unread.values()) > MAX_UNREAD_BYTES
        for name, count in unread.items():
            self.read(name, skip=max(count - CHUNK_BYTES, 0) * is_too_much)
        return bool(unread)

    def read(self, name: str, skip: int) -> None:
        with (self.folder / name).open("r+b", buffering=0) as file:
            chunk = os.pread(file.fileno(), CHUNK_BYTES, self.offsets[name] + skip)
            self.offsets[name] += skip + len(chunk)
            free_up_to(file.fileno(), max(self.offsets[name], 1))
        if skip:
            self.skipped_bytes += skip
            self.listeners[name].splitter.forget()
        self.listeners[name].feed(chunk.decode(errors="replace"))

    def finish(self) -> None:
        """A process that outlives the program may never stop writing."""
        ends = {entry.name: entry.stat().st_size for entry in os.scandir(self.folder)}
        while self.read_some() and any(self.offsets[name] < end for name, end in ends.items()):
            pass
        for listener in self.listeners.values():
            listener.feed("", is_last=True)

    def still_running(self) -> Iterator[str]:
        return (name for name in self.listeners if Path("/proc", name, "exe").exists())
