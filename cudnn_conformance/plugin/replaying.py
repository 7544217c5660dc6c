"""A resumed run's earlier tests end as they did, so that its exit code and JUnit file are whole."""

from collections.abc import Iterable

from ..checks import Check
from ..host.gpus import Gpu
from ..numerics import Verdict
from ..records import Record
from ..records.codec import decode, encoded
from .options import Options

Replays = dict[tuple[str, ...], bytes]  # xdist can send this


def replays_of(records: Iterable[Record], options: Options) -> Replays:
    replays: Replays = {}
    for record in records:
        card = record.gpu.uuid or "" if record.gpu and options.every_gpu else ""
        is_shown = record.timing or (record.failed and not record.known)
        replays[*record.key[1:], card] = encoded(record) if is_shown else outcome_of(record)
    return replays


def outcome_of(record: Record) -> bytes:
    """Each process holds them all, so it gets no more than it takes to pass, skip or xfail."""
    keys = dict.fromkeys(("suite", "case", "backend", "origin"), "") | {"gpu": None}
    reason = record.reason if record.verdict is Verdict.UNSUPPORTED else None
    return encoded(keys | {"verdict": record.verdict, "reason": reason, "known": record.known})


class Replayer:
    def __init__(self, replays: Replays, options: Options, gpu: Gpu | None) -> None:
        self.replays, self.variant = replays, options.variant
        self.card = gpu.uuid if gpu and options.every_gpu else ""

    def line_of(self, check: Check, backend: str) -> bytes | None:
        if not self.replays:
            return None
        key = check.suite, check.name, backend, check.variant_in(self.variant), self.card
        return self.replays.get(key)

    def record_of(self, check: Check, backend: str) -> Record | None:
        return decode(line) if (line := self.line_of(check, backend)) else None
