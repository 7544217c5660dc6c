"""The command `cudnn-conformance`."""

import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..cases.grammar import split_words
from ..host.launch import pytest_command, pytest_environment
from ..host.terminal import refuse
from ..ops import CASE_TYPES
from ..repro.folder import FOLDER_VARIABLE, prepare_folder
from .capture import capture, import_cases
from .doctor import doctor
from .errata import errata
from .explain import explain
from .folders import accept, gate, merge, nightly, report
from .upgrade import WithAProgram, upgrade
from .watch import watch

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"cudnn-conformance {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the release.")
    ] = False,
) -> None:
    """Tells whether cuDNN can be trusted on this machine."""


takes_pytest_options = {"allow_extra_args": True, "ignore_unknown_options": True}
CaseId = Annotated[str | None, typer.Argument(metavar="ID", help="The case.")]
SavedCall = Annotated[
    str | None, typer.Option(metavar="DIR", help="A call that `watch` saved, in place of an ID.")
]
BackendName = Annotated[str, typer.Option(help="The backend in which it fails.")]


@app.command(context_settings=takes_pytest_options, add_help_option=False)
def run(context: typer.Context) -> None:
    """Run the suites from any folder. Takes the options of `pytest suites`."""
    if {"-h", "--help"} & {*context.args}:
        from ..plugin.options import usage  # here, as importing pytest takes time

        return typer.echo(usage())
    become_pytest(context.args)


@app.command(context_settings=takes_pytest_options)
def shrink(
    context: typer.Context, backend: BackendName, case: CaseId = None, tensors: SavedCall = None
) -> None:
    """Print the smallest id that fails the same way. Takes --engine, --repeat and the like."""
    become_task("shrink", case, tensors, backend, context.args)


@app.command(context_settings=takes_pytest_options)
def repro(
    context: typer.Context,
    backend: BackendName,
    case: CaseId = None,
    tensors: SavedCall = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write it here, with the exact values."),
    ] = None,
) -> None:
    """Print a short script that fails while the case does. Takes --case CULPRIT and the like."""
    if tensors and not output:
        refuse("the script needs the call's values beside it; name a folder with -o DIR")
    try:
        if output:
            prepare_folder(output)
    except OSError as error:
        refuse(f"{output}: {error.strerror}")
    os.environ[FOLDER_VARIABLE] = str(output or "")
    become_task("repro", case, tensors, backend, context.args)


app.command(context_settings={"allow_interspersed_args": False})(capture)
app.command(context_settings={"allow_interspersed_args": False})(watch)
app.command("import")(import_cases)
app.command()(doctor)
app.command()(explain)
app.command()(errata)
app.command(cls=WithAProgram, context_settings=takes_pytest_options)(upgrade)
app.command()(gate)
app.command()(merge)
app.command()(report)
app.command(context_settings=takes_pytest_options)(nightly)
app.command()(accept)


def become_task(
    task: str, case: str | None, tensors: str | None, backend: str, options: list[str]
) -> None:
    if case is None and tensors is None:
        refuse(f"{task} needs a case's ID, or --tensors DIR")
    # An option that only pytest knows may have come first, and been taken for the id.
    options = options if case is None else [case, *options]
    bare = [word for before, word in pairwise(["", *options]) if "--case" not in (before, word[:6])]
    case = next((word for word in bare if CASE_TYPES.keys() & split_words(word)), case)
    if tensors is not None:
        if case and CASE_TYPES.keys() & split_words(case):
            refuse(f"{task} takes an ID or --tensors, and not both")
        options.append(f"--tensors={tensors}")
    elif case in bare:  # it comes last, after a culprit
        options.remove(case)
        options.append(f"--case={case}")
    chosen = [f"--conformance-task={task}", f"--backend={backend}"]
    become_pytest(["-p", "no:terminal", "-s", *chosen, *options])


def become_pytest(arguments: list[str]) -> None:
    os.execve(sys.executable, pytest_command(arguments), pytest_environment())
