"""The command `doctor`."""

from typing import Annotated

import typer


def doctor(json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Diagnose the installation. Exits 0 only if cuDNN works in every installed backend."""
    from ..doctor.checkup import check_up  # here, so that the other commands do not pay for it
    from ..doctor.display import as_json, as_text

    checkup = check_up()
    typer.echo(as_json(checkup) if json else as_text(checkup))
    raise typer.Exit(0 if checkup.ok else 1)
