"""What the commands share in talking to the user."""

from typing import NoReturn

import typer


def printable(line: str) -> str:
    """Text from a file must neither break a line nor steer the terminal."""
    return (
        line
        if line.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    )


def refuse(reason: object) -> NoReturn:
    typer.echo(printable(str(reason)), err=True)
    raise typer.Exit(2) from None
