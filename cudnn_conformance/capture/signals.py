"""Passing on to a program the signals that reach our command alone."""

import signal
import subprocess
from contextlib import suppress

PASSED_ON = (
    *(signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP),
    *(signal.SIGUSR1, signal.SIGUSR2),
)
GROUP_SECONDS = 0.2


class Relay:
    """A terminal or a scheduler signals the whole group, and a second signal can spoil a save.

    So an idle process stands by: if it dies too, the program has the signal already.
    """

    def __init__(self) -> None:
        self.pending: list[int] = []
        self.bystander = bystander()
        self.has_signalled = False
        self.handlers = {number: signal.getsignal(number) for number in PASSED_ON}
        for number, handler in self.handlers.items():
            if handler is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, self.note)

    def note(self, number: int, _frame: object) -> None:
        self.pending.append(number)
        self.has_signalled = True

    def stand_down(self) -> None:
        """For a command that goes on after the program."""
        self.bystander.communicate()
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def pass_on(self, program: "subprocess.Popen[bytes]") -> None:
        if not self.pending:
            return
        with suppress(subprocess.TimeoutExpired):
            self.bystander.wait(GROUP_SECONDS)
        pending, self.pending, code = self.pending, [], self.bystander.poll()
        for number in dict.fromkeys(pending):
            if code != -number:
                program.send_signal(number)
        if code is not None:
            self.bystander = bystander()


def bystander() -> "subprocess.Popen[bytes]":
    """It ends with this process, whose pipe it reads."""
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", "ulimit -c 0; read line"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
