"""The command `cudnn-conformance watch`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..host.terminal import refuse
from .folders import refusing_bad_input
from .programs import Command, exit_as, starting, tell

MAX_GIB = 10_000


def watch(
    command: Command,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    disk: Annotated[
        float, typer.Option(metavar="GIB", help="For the values of bad calls; 0 saves none.")
    ] = 4,
    every: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Recompute each layer's every Nth call, at any cost."
        ),
    ] = None,
) -> None:
    """Run a PyTorch program unchanged, and check cuDNN's results on its own tensors."""
    from ..watch.following import Watch, prepare

    if not 0 <= disk <= MAX_GIB:
        refuse(f"--disk: {disk:g} is not from 0 to {MAX_GIB:,} GiB")
    with refusing_bad_input():
        prepare(output)
    with tempfile.TemporaryDirectory(prefix="cudnn-watch-", ignore_cleanup_errors=True) as tallies:
        watching = Watch(output, Path(tallies), tell)
        with starting(command):
            watching.start(command, int(disk * 2**30), every)
        watching.follow()
        try:
            watching.finish()
        except OSError as error:
            tell([f"watch: cannot write to {output}: {error.strerror}"])
    exit_as(watching.process.returncode)
