"""The command `errata`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..cases import CaseError
from ..host.terminal import printable, refuse
from ..records.folder import FolderError, read_description, read_records


def errata(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="PASS:ID", help="Do not block this; repeatable.")
    ] = None,
) -> None:
    """Print a cuDNN errata file that blocks the engines found wrong in a run."""
    from ..checks.scope import ScopeError, read_pin
    from ..upgrade.errata import errata_for, remarks, wrong_engines

    try:
        kept = {read_pin(text) for text in keep or []}
        description, records = read_description(run), read_records(run)
        wrong = {pin: cases for pin, cases in wrong_engines(records).items() if pin not in kept}
        notices = list(remarks(wrong, description))
    except (FolderError, ScopeError) as error:
        refuse(error)
    except CaseError:
        refuse(f"{run}: its records are damaged")

    typer.echo(json.dumps(errata_for(wrong), indent=2))
    typer.echo("\n".join(map(printable, notices)), err=True)
