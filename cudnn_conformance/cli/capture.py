"""The commands `cudnn-conformance capture` and `import`."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..capture.case_file import CaseFile
from ..capture.importing import imported
from ..capture.recording import Recording
from ..host.terminal import printable, refuse

NOT_FOUND, NOT_EXECUTABLE = 127, 126  # as in a shell


def capture(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Any program.")],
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
        try:
            recording.start()
        except OSError as error:
            tell([f"{command[0]}: {error.strerror}"])
            is_missing = isinstance(error, FileNotFoundError)
            raise typer.Exit(NOT_FOUND if is_missing else NOT_EXECUTABLE) from None
        code = recording.follow()
    ending = [*recording.ending()]
    try:
        recording.save(ending)
    except OSError as error:
        typer.echo(recording.text(ending), err=True)
        tell([f"cannot write {output} ({error.strerror}), so its text stands above"])
        raise typer.Exit(code or 2) from None
    tell([*ending, *recording.summary()])
    if recording.process.returncode == -signal.SIGINT:  # or a shell's loop would go on
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise typer.Exit(code)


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
    tell(found.remarks)
    raise typer.Exit(0 if found.cases else 1)


def tell(lines: Iterable[str]) -> None:
    text = "".join(f"{printable(line)}\n" for line in lines)
    # Unbuffered, so that a reader who has left does not change the exit status.
    with suppress(BrokenPipeError), open(sys.stderr.fileno(), "wb", 0, closefd=False) as stderr:
        stderr.write(text.encode())
