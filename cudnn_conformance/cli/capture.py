"""The commands `cudnn-conformance capture` and `import`."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..capture.case_file import CaseFile
from ..capture.importing import imported
from ..capture.recording import Recording
from ..host.terminal import refuse
from ..summary.defects import hints
from .programs import Command, exit_as, starting, tell


def capture(
    command: Command,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A case file.")],
    errors_only: Annotated[
        bool, typer.Option("--errors-only", help="Keep only errors and warnings, at little cost.")
    ] = False,
) -> None:
    """Run a program unchanged, and write the cases that it gave cuDNN."""
    if str(output) == "-":
        refuse("the program keeps standard output; name a file")
    place = output if output.exists() else output.parent
    if output.is_dir() or not output.parent.is_dir() or not os.access(place, os.W_OK):
        refuse(f"cannot write {output}; name a file in a folder that exists")
    file = CaseFile(output, errors_only)
    try:
        file.check()
    except OSError as error:
        refuse(f"{output}: {error.strerror}")
    with tempfile.TemporaryDirectory(prefix="cudnn-capture-", ignore_cleanup_errors=True) as folder:
        try:
            recording = Recording(command, file, Path(folder))
        except OSError as error:
            refuse(f"a log in {folder} could not be emptied ({error.strerror}); set another TMPDIR")
        with starting(command):
            recording.start()
        recording.follow()
    code, ending = recording.process.returncode, [*recording.ending()]
    try:
        recording.save(ending)
    except OSError as error:
        typer.echo(recording.text(ending), err=True)
        tell([f"cannot write {output} ({error.strerror}), so its text stands above"])
        exit_as(code or 2)
    tell([*ending, *recording.summary()])
    exit_as(code)


def import_cases(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="cuDNN's log or a pasted error; - is stdin.")
    ],
) -> None:
    """Print the cases in a cuDNN log or a pasted error. Exits with 1 if there is none."""
    source = sys.stdin.fileno() if str(file) == "-" else file
    try:
        with open(source, encoding="utf-8", errors="replace") as text:  # noqa: PTH123
            found = imported(text)
    except OSError as error:
        refuse(f"{file}: {error.strerror}")
    for case in found.cases:
        print(case)
    sys.stdout.flush()
    tell([*found.remarks, *hints(found.cases)])
    raise typer.Exit(0 if found.cases else 1)
