"""The command `errata`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..cases import CaseError
from ..host.terminal import printable, refuse
from ..libcudnn.candidate import CandidateError, library_folder
from ..libcudnn.identity import identity_of
from ..records.folder import FolderError, read_description, read_records
from ..records.known_file import shipped_issues
from ..upgrade.errata import HOW_TO_USE, engines_of_issues, errata_for, remarks, wrong_engines

Errata = tuple[dict[str, Any], list[str]]  # the file, and what to say of it


def errata(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN]", help="Default: the known issues that ship.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="PASS:ID", help="Do not block this; repeatable.")
    ] = None,
    cudnn: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Without RUN: for this cuDNN.")
    ] = None,
) -> None:
    """Print a cuDNN errata file that blocks the engines found wrong in a run, or known to be."""
    from ..checks.scope import ScopeError, read_pin

    if run and cudnn:
        refuse("a run names its own cuDNN; give either RUN or --cudnn")
    try:
        kept = {read_pin(text) for text in keep or []}
        file, notices = of_a_run(run, kept) if run else of_this_machine(cudnn, kept)
    except (CandidateError, FolderError, ScopeError) as error:
        refuse(error)
    except CaseError:
        refuse(f"{run}: its records are damaged")
    typer.echo(json.dumps(file, indent=2))
    typer.echo("\n".join(map(printable, notices)), err=True)


def of_a_run(run: Path, kept: set[str]) -> Errata:
    description, records = read_description(run), read_records(run)
    wrong = {pin: cases for pin, cases in wrong_engines(records).items() if pin not in kept}
    return errata_for(wrong), [*remarks(wrong, description)]


def of_this_machine(cudnn: Path | None, kept: set[str]) -> Errata:
    from ..host import gpus  # here, so that the other commands do not load the driver's library

    try:
        gpu = gpus.visible_gpu()
    except gpus.NoGpu as error:
        refuse(f"the rules depend on the GPU, and {error}; name a run's folder instead")
    version = identity_of(cudnn and library_folder(cudnn)).version
    known = engines_of_issues(shipped_issues(), version, gpu.capability)
    wrong = {pin: issues for pin, issues in known.items() if pin not in kept}
    notices = [f"Blocks {pin}, for {', '.join(issues)}." for pin, issues in wrong.items()]
    if not known:
        notices.append(
            f"No known issue with a rule was seen on cuDNN {version} and {gpu.model}, so the file "
            "has only PyTorch's own rules. To look for bad engines, run with --engines all."
        )
    return errata_for(wrong, "Known issue"), [*notices, HOW_TO_USE]
