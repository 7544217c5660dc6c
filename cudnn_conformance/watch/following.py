"""Running a program with the watcher in it, and telling of each bad call as it is saved."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..capture.signals import Relay
from ..cases import CaseError
from ..host.files import replacing
from ..host.gpus import NoGpu, visible_gpus
from ..host.launch import ROOT
from ..ops.saved_calls import CALL, read_call
from ..records.folder import FolderError
from . import SETTINGS_VARIABLE
from .scripts import write_script
from .tally import Event, Tally
from .telling import account, summary

POLL_SECONDS = 0.1
SUMMARY = "watch.json"


def prepare(folder: Path) -> None:
    """The summary of a watch that found nothing may be replaced."""
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names and not (names == {SUMMARY} and b'"bad_calls"' in (folder / SUMMARY).read_bytes()):
        raise FolderError(f"{folder} is not empty; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise FolderError(f"cannot write to {folder}")
    (folder / SUMMARY).unlink(missing_ok=True)


@dataclass
class Watch:
    folder: Path
    tallies: Path  # a scratch folder, in which each process leaves its own
    tell: Callable[[Iterable[str]], None]
    told: list[Path] = field(default_factory=list)
    why_no_gpu: str | None = None

    def start(self, command: Sequence[str], most_bytes: int, every: int | None) -> None:
        try:
            visible_gpus()
        except NoGpu as error:
            self.why_no_gpu = str(error)
        places = {"folder": self.folder, "tallies": self.tallies, "references": ROOT / "reference"}
        settings = {name: str(place.absolute()) for name, place in places.items()}
        choices = {"most_bytes": most_bytes, "every": every, "has_gpu": not self.why_no_gpu}
        search_path = [str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")]
        variables = os.environ | {
            SETTINGS_VARIABLE: json.dumps(settings | choices),
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        }
        self.process = subprocess.Popen(command, env=variables, close_fds=False)
        self.relay = Relay()

    def follow(self) -> None:
        while self.process.poll() is None:
            self.relay.pass_on(self.process)
            self.tell_of_new_calls()
            time.sleep(POLL_SECONDS)
        self.tell_of_new_calls()

    def tell_of_new_calls(self) -> None:
        for place in sorted({file.parent for file in self.folder.glob(f"*/{CALL}")} - {*self.told}):
            with suppress(CaseError, OSError, KeyError):  # such as the folder of a `shrink`
                call = read_call(place, with_values=False)
                self.tell([*account(place, call, write_script(place, call))])
                self.told.append(place)

    def finish(self) -> None:
        tally = Tally()
        for path in sorted(self.tallies.glob("*.json")):
            tally.add(path)
        failures = {file.read_text() for file in self.tallies.glob("*.unwatched")}
        is_on_cpu, is_on_gpu = ((self.tallies / device).exists() for device in ("CPU", "CUDA"))
        why = self.why_no_gpu or "PyTorch was built without CUDA"
        device = "gpu" if is_on_gpu else "cpu" if is_on_cpu else None
        self.tell(summary(tally, device, why, sorted(failures), len(self.told), self.folder))
        keys = {
            "format": 1,
            "device": device,
            "calls": {event: tally.counts[event] for event in Event},
            "processes_cut_off": tally.cut_off,
            "bad_calls": [place.name for place in self.told],
            "cases": [*tally.cases],
        }
        with replacing(self.folder / SUMMARY) as file:
            file.write(json.dumps(keys, indent=2).encode() + b"\n")
