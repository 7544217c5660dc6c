"""Giving a bad call its folder, within the limit of disk that all processes share."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ...cases import Case, Tensors
from ...cases.placements import Placements
from ...libcudnn import discovery
from ...ops.saved_calls import SavedCall, write_call
from .calls import Call

MOST_FOLDERS = 100
LONGEST_NAME = 200


@dataclass(frozen=True)
class Shelf:
    folder: Path
    most_bytes: int

    def place_for(self, case: Case, what: str) -> Path | None:
        """None if that case has failed in that way before, in any process."""
        with suppress(FileExistsError):
            if sum(1 for _ in self.folder.iterdir()) < MOST_FOLDERS:
                (place := self.folder / f"{case.id[:LONGEST_NAME]}-{what}").mkdir(0o700)
                return place
        return None

    def has_room_for(self, case: Case) -> bool:
        used = sum(file.stat().st_size for file in self.folder.glob("*/*.npz"))
        return used + bytes_of(case) <= self.most_bytes

    @contextmanager
    def alone(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems lock no folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def put(
        self,
        place: Path,
        call: Call,
        earlier: Placements | None,
        facts: dict[str, Any],
        answers: Callable[[], Tensors] = dict,
    ) -> None:
        case, views = call.read.case, call.views
        facts = facts | setting_of(call) | {"without_values": None}
        with self.alone():
            why = "they are past the limit of disk"
            try:
                if self.has_room_for(case):
                    saved = SavedCall(case, call.values(), views, earlier, facts)
                    return write_call(place, saved, answers())
            except (RuntimeError, OSError, MemoryError) as error:
                why = f"they could not be saved: {first_line(error)}"
            write_call(
                place, SavedCall(case, {}, views, earlier, facts | {"without_values": why}), {}
            )


def bytes_of(case: Case) -> int:
    """Of its inputs, and the right values and bounds of one result."""
    inputs = sum(
        count * case.storage(name).carrier.itemsize for name, count in case.elements.items()
    )
    return inputs + 2 * case.largest_tensor * case.precision.accumulator.itemsize + 2**16


def setting_of(call: Call) -> dict[str, Any]:
    device, cudnn = next(iter(call.read.inputs.values())).device, discovery.loaded()
    is_cudnns = device.type == "cuda"
    is_asked = torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled()
    return {
        "operator": call.kernel.operator,
        "torch": str(torch.__version__),
        "gpu": torch.cuda.get_device_name(device) if is_cudnns else None,
        "cudnn": cudnn.version if cudnn and is_cudnns else None,
        "find": bool(torch.backends.cudnn.benchmark),
        "deterministic": bool(is_asked),
    }


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
