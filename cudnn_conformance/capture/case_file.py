"""The case file that `capture` writes, which is made to be passed on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TextIO

from ..host.files import check_replaceable, replacing
from ..host.privacy import anonymous
from ..host.terminal import printable

# The cases with their calls, a blank line, and the notes. Any other line was added by hand.
OWN_CASE = re.compile(r"\S+  # [\d,]+ calls?: ")
LONGEST_LINE = 2**22


@dataclass(frozen=True)
class CaseFile:
    path: Path
    errors_only: bool

    @property
    def heading(self) -> str:
        return f"# cuDNN's {'errors and warnings' if self.errors_only else 'calls'} in: "

    def text(self, program: str, cases: Iterable[str], notes: list[str]) -> str:
        """A program's arguments and its folder may be private."""
        lines = [self.heading + Path(program).name, *cases, *[""] * bool(notes)]
        lines += [f"# {anonymous(note)}" for note in notes]
        return "".join(printable(line) + "\n" for line in lines)

    def is_its_own(self, file: TextIO) -> bool:
        lines = iter(partial(file.readline, LONGEST_LINE), "")
        return (
            next(lines, "").startswith(self.heading)
            and all(map(OWN_CASE.match, takewhile(str.strip, lines)))
            and all(line.startswith("# ") for line in lines if line.strip())
        )

    def check(self) -> None:
        command = "capture" + " --errors-only" * self.errors_only
        check_replaceable(self.path, command, self.is_its_own)

    def write(self, text: str) -> None:
        self.check()  # the program may have written it meanwhile
        with replacing(self.path) as file:
            file.write(text.encode())
