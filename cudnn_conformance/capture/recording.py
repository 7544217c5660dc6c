"""Running a program with cuDNN's log on, and writing down what it held."""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..host.children import how_it_ended
from ..host.files import has_content
from ..summary.defects import hints
from .case_file import CaseFile
from .ledger import Ledger, calls
from .logs import Logs
from .signals import Relay

POLL_SECONDS, SAVE_SECONDS = 0.05, 10
MAX_PROCESSES_SHOWN = MAX_COMPLAINTS_SHOWN = 8


class Recording:
    def __init__(self, command: Sequence[str], file: CaseFile, folder: Path):
        self.command, self.file = command, file
        self.output, self.errors_only = file.path, file.errors_only
        self.is_earlier_file = has_content(file.path)
        self.ledger = Ledger()
        self.logs = Logs(folder, self.ledger)

    def start(self, more: Mapping[str, str] | None = None) -> None:
        variables = os.environ | dict(more or {}) | self.logs.variables(self.errors_only)
        self.process = subprocess.Popen(self.command, env=variables, close_fds=False)
        self.relay = Relay()

    def follow(self) -> None:
        saved = time.monotonic()
        while self.process.poll() is None:
            self.relay.pass_on(self.process)
            if not self.logs.read_some():
                time.sleep(POLL_SECONDS)
            if time.monotonic() > saved + SAVE_SECONDS and self.logs.listeners and self.is_a_file:
                with suppress(OSError):  # the last try reports it
                    self.save(["The program was still running."])
                saved = time.monotonic()
        self.logs.finish()
        self.outliving = self.logs.leave()

    @property
    def is_a_file(self) -> bool:
        """Or will be one; a pipe or a terminal can be written only once."""
        return self.output.is_file() or not self.output.exists()

    @property
    def keeps_the_earlier_file(self) -> bool:
        """An empty result never replaces one."""
        found = self.ledger.complaints if self.errors_only else self.ledger.entries
        return self.is_earlier_file and not found

    def text(self, ending: Sequence[str]) -> str:
        notes = [*self.gaps(), *self.ledger.other_lines(), *self.ledger.complaint_lines(), *ending]
        return self.file.text(self.command[0], self.ledger.case_lines(), notes)

    def save(self, ending: Sequence[str]) -> None:
        if not self.keeps_the_earlier_file:
            self.file.write(self.text(ending))

    def gaps(self) -> Iterator[str]:
        if self.logs.is_lost:
            yield f"{self.logs.folder} was removed, and with it the rest of the log."
        if skipped := self.logs.skipped_bytes:
            yield (
                f"{skipped >> 20:,} MiB of log came too fast, and were skipped to spare the disk: "
                "counts are too low, and cases may be missing."
            )

    def ending(self) -> Iterator[str]:
        for process in self.outliving:
            yield f"Process {process} is still running. Its later calls are not captured."
        if code := self.process.returncode:
            yield f"The program {how_it_ended(code)}."
            yield from self.last_words()

    def last_words(self) -> Iterator[str]:
        listeners = sorted(self.logs.listeners.items(), key=lambda item: not item[1].refusal)
        for _, listener in listeners:
            listener.keep_refused_case()
        told = [(process, words) for process, one in listeners if (words := [*one.last_words()])]
        for process, words in told[:MAX_PROCESSES_SHOWN]:
            yield from [f"In process {process}:"] * (len(listeners) > 1) + words
        if self.errors_only:
            yield "Without --errors-only, cuDNN also logs the shapes."

    def summary(self) -> Iterator[str]:
        ledger, cases = self.ledger, len(self.ledger.cases())
        yield from (*self.gaps(), *ledger.other_lines())
        # Frameworks cause warnings by the hundred while they look for a plan.
        complaints = [*ledger.complaint_lines()]
        shown = [line for line in complaints if self.errors_only or line.startswith("Error")]
        yield from shown[:MAX_COMPLAINTS_SHOWN]
        yield from hints([*ledger.cases()])
        if self.keeps_the_earlier_file:
            yield f"There is nothing to write, so {self.output} is as it was."
        elif self.errors_only:
            yield f"Errors and warnings from cuDNN: {ledger.complaints.total():,}, in {self.output}"
        elif cases:
            yield f"Cases: {cases:,}, from {calls(ledger.clock)}, in {self.output}"
        elif self.logs.listeners:
            yield "The program loaded cuDNN, but gave it no work that is a case."
        else:
            yield "No process logged anything: until it ended, the program did not use cuDNN 9."
