"""What one run keeps for the next, in a folder of bounded size. Whatever is amiss is a miss."""

import os
import tempfile
from contextlib import suppress
from hashlib import sha1
from pathlib import Path

VARIABLE = "CUDNN_CONFORMANCE_CACHE"
OFF = "off"
MOST_BYTES = 2**31  # of each kind
LARGEST_SHARE = 16  # no entry takes more than one in so many of those
SUFFIX = ".kept"
CHECKSUM_BYTES = sha1().digest_size
WRITABLE_BY_OTHERS = 0o022


def usual_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cudnn-conformance")


def cache_folder() -> str | None:
    if (named := os.environ.get(VARIABLE, "").strip()).lower() == OFF:
        return None
    with suppress(RuntimeError):  # a container's user may have no home
        return str(Path(named or usual_folder()).expanduser().absolute())
    return None


class Cache:
    """Processes and threads may share it. What was used longest ago goes first."""

    def __init__(self, folder: str, kind: str, most_bytes: int = MOST_BYTES) -> None:
        self.folder, self.most_bytes = Path(folder, kind), most_bytes
        self.largest = most_bytes // LARGEST_SHARE
        self.until_trimming = 0  # bytes

    def path(self, key: str) -> Path:
        return self.folder / f"{sha1(key.encode(errors='replace')).hexdigest()}{SUFFIX}"

    def get(self, key: str) -> bytes | None:
        """Entries are run as code, so none counts that somebody else could have written."""
        with suppress(OSError), (path := self.path(key)).open("rb") as file:
            facts = os.fstat(file.fileno())
            if facts.st_uid == os.getuid() and not facts.st_mode & WRITABLE_BY_OTHERS:
                stated = file.read(CHECKSUM_BYTES)
                value = file.read(min(facts.st_size, self.largest))
                if stated == checksum(path, value):
                    os.utime(file.fileno())
                    return value
        return None

    def put(self, key: str, value: bytes) -> None:
        if len(value) > self.largest:
            return
        with suppress(OSError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            # With the suffix, so that trimming finds the draft of a process that was killed.
            with tempfile.NamedTemporaryFile(suffix=SUFFIX, dir=self.folder) as draft:
                draft.writelines([checksum(path := self.path(key), value), value])
                draft.flush()
                path.unlink(missing_ok=True)
                path.hardlink_to(draft.name)
            self.until_trimming -= len(value)
            if self.until_trimming < 0:
                self.until_trimming = self.largest // 4
                self.trim()

    def trim(self) -> None:
        entries = []
        for path in self.folder.glob(f"*{SUFFIX}"):
            with suppress(OSError):
                entries.append(((facts := path.stat()).st_mtime_ns, facts.st_size, path))
        room = self.most_bytes
        for _, size, path in sorted(entries, reverse=True):
            if (room := room - size) < 0:
                path.unlink(missing_ok=True)


def checksum(path: Path, value: bytes) -> bytes:
    digest = sha1(path.name.encode())
    digest.update(value)
    return digest.digest()
