"""What a night was asked for, and how far it has come, so that it can go on after a cut."""

import datetime
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ...host.files import replacing
from ...records.folder import FolderError, read_description, writing
from .baseline import nights_in

STATE_FILE = "night.json"
ANEW = "without --resume, a new night begins"


class Phase(msgspec.Struct):
    options: list[str]
    ends_at: float | None = None  # in seconds of the budget
    is_empty: bool = False  # as `find` is under `-k rnn`


class State(msgspec.Struct):
    date: datetime.date
    budget: float  # in seconds
    options: list[str]
    every_gpu: bool
    spent: float = 0  # while it ran
    phases: dict[str, Phase] = msgspec.field(default_factory=dict)  # those that have begun
    exit_code: int | None = None

    @classmethod
    def read(cls, night: Path) -> "State":
        try:
            return msgspec.json.decode((night / STATE_FILE).read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise FolderError(f"{night / STATE_FILE}: damaged: {error}") from None

    def write(self, night: Path) -> None:
        with writing(night / STATE_FILE), replacing(night / STATE_FILE) as file:
            file.write(msgspec.json.encode(self) + b"\n")

    def differences(self, asked: "State") -> Iterator[str]:
        if self.budget != asked.budget:
            yield f"--budget {self.budget / 60:g}"
        if self.every_gpu != asked.every_gpu:
            yield "--every-gpu" if self.every_gpu else "no --every-gpu"
        if self.options != asked.options:
            yield f"the options {shlex.join(self.options)}" if self.options else "no other option"


def is_finished(run: Path) -> bool:
    with suppress(FolderError):
        return read_description(run).get("finished") is True
    return False


def night_to_resume(home: Path, date: datetime.date, any_date: bool) -> Path | None:
    """The last one of that date. With `any_date`, rather the last of all, if it was cut off."""
    nights = nights_in(home, STATE_FILE)
    if any_date and nights and State.read(nights[-1]).exit_code is None:
        return nights[-1]
    return next((own for own in nights[::-1] if own.name.startswith(date.isoformat())), None)
