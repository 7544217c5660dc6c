"""Whether a run that was cut off may go on, and what it has done."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .codec import encoded
from .environment import differences, values_of
from .folder import (
    RESULTS_FILE,
    RUN_FILE,
    FolderError,
    read_description,
    reading,
    record_at,
    record_lines,
)
from .merging import gpus_of
from .schema import Record

# The folder may have moved, and a night's deadline does.
FREE_OPTIONS = ("report_dir", "deadline")
LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Earlier:
    folder: Path
    run: dict[str, Any]
    records: list[Record]
    whole_bytes: int  # of the results, without a line that was being written as the power went

    @classmethod
    def read(cls, folder: Path) -> "Earlier":
        run = read_description(folder)
        if "parts" in run:
            raise FolderError(f"{folder} is a merge of runs; resume each, and merge them again")
        records = []
        with reading():
            end = (folder / RESULTS_FILE).stat().st_size
        for number, offset, line in record_lines(folder):
            try:
                records.append(record_at(folder, number, line))
            except FolderError:
                if line.endswith(b"\n"):
                    raise
                end = offset
        return cls(folder, run, records, end)

    @property
    def cards(self) -> list[dict[str, Any]]:
        """Those that did some of the work."""
        used = {record.gpu.uuid for record in self.records if record.gpu}
        return [gpu for gpu in gpus_of(self.run["environment"]) if gpu["uuid"] in used]

    def refuse(self, changes: Iterator[str]) -> None:
        try:
            named = "; ".join(changes)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise FolderError(f"{self.folder / RUN_FILE} is damaged") from None
        if named:
            raise FolderError(f"the run in {self.folder} cannot go on, as {named}")

    def other_code(self, digest: str) -> Iterator[str]:
        if self.run["environment"].get("code") != digest:
            yield "other code of cudnn-conformance began it"

    def other_options(self, options: dict[str, Any]) -> Iterator[str]:
        for name, value in json.loads(encoded(options)).items():
            if name not in FREE_OPTIONS and (was := self.run["options"].get(name)) != value:
                old, new = (json.dumps(own) for own in (was, value))
                is_short = max(len(old), len(new)) <= LONGEST_QUOTE
                yield f"the option {name} " + (f"was {old} and is {new}" if is_short else "changed")

    def other_environment(self, environment: dict[str, Any]) -> Iterator[str]:
        """Another node will do, if it is alike. A run on several kinds may go on with any."""
        if not any(own["version"] for own in self.run["environment"]["frameworks"].values()):
            return  # it was to run on other hosts, and none had reported
        was, now = values_of(self.run), values_of({"environment": environment})
        changed = [
            fact
            for fact in was | now
            if fact != "host" and not (fact in now and {*now[fact]} <= {*was.get(fact, ())})
        ]
        sides = ({f: ", ".join(side.get(f, ["absent"])) for f in changed} for side in (was, now))
        for fact, old, new in differences(*sides):
            yield f"{fact} was {old} and is {new}"

    def absent_cards(self, present: Sequence[str]) -> Iterator[str]:
        absent = (card["uuid"] for card in self.cards if card["uuid"] not in present)
        return (f"--every-gpu began on the card {uuid}, which is not here" for uuid in absent)

    def other_tests(self, planned: Sequence[dict[str, str]]) -> Iterator[str]:
        """A plan that is empty was not made yet, and one that was trimmed has shrunk."""
        was, now = ({(*test.values(),) for test in own} for own in (self.run["planned"], planned))
        if was - now or (was and now - was and not self.run.get("trimmed")):
            yield f"other tests are selected: {len(was - now):,} fewer, and {len(now - was):,} more"
        elif foreign := sum(record.key[1:] not in now for record in self.records):
            yield f"{foreign:,} of its records are of tests that it did not plan"
