"""What the commands share in talking to the user."""

import re
from typing import NoReturn

import typer

# CI runners take these for commands: GitHub's even after spaces, and the others anywhere in a line.
RUNNER_COMMAND = re.compile(r"(?<!\S):(?=:)|#(?=#\w*\[)")


def printable(line: str) -> str:
    """Text from elsewhere must not break a line, or steer a terminal or a CI runner."""
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    return RUNNER_COMMAND.sub(lambda mark: f"\\x{ord(mark[0]):x}", line)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in text.split("\n"))


def refuse(reason: object) -> NoReturn:
    typer.echo(printable(str(reason)), err=True)
    raise typer.Exit(2) from None
