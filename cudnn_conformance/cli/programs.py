"""What the commands share that run a program of the user's."""

import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, NoReturn

import typer

from ..host.terminal import printable

NOT_FOUND, NOT_EXECUTABLE = 127, 126  # as in a shell

Command = Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program.")]


@contextmanager
def starting(command: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        tell([f"{command[0]}: {error.strerror}"])
        is_missing = isinstance(error, FileNotFoundError)
        raise typer.Exit(NOT_FOUND if is_missing else NOT_EXECUTABLE) from None


def exit_as(code: int) -> NoReturn:
    """With the program's status, as a shell gives it."""
    if code == -signal.SIGINT:  # or a shell's loop would go on
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise typer.Exit(code if code >= 0 else 128 - code)


def tell(lines: Iterable[str]) -> None:
    text = "".join(f"{printable(line)}\n" for line in lines)
    # Unbuffered, so that a reader who has left does not change the exit status.
    if sys.stderr:  # or else it was closed
        with suppress(OSError), open(sys.stderr.fileno(), "wb", 0, closefd=False) as stderr:
            stderr.write(text.encode())
