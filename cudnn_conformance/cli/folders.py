"""The commands that work on runs' folders. Each imports its code when it is called."""

import datetime
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..host.terminal import printable, refuse
from ..records.folder import FolderError, reading
from ..records.merging import merge_runs
from ..records.toml_file import TomlError

HOME = Path("reports/nightly")
MAX_BUDGET = 24 * 60

Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs' folders.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Thresholds and waivers, in TOML.")
]
AllowCpu = Annotated[bool, typer.Option("--allow-cpu", help="Accept runs that had no GPU.")]
AcrossModels = Annotated[
    bool, typer.Option("--across-models", help="Compare different GPU models.")
]
Home = Annotated[Path, typer.Option(metavar="DIR", help="Where the nights and the baseline are.")]


class Format(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    JSON = "json"


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        with reading():
            yield
    except (FolderError, TomlError) as error:
        refuse(error)


@contextmanager
def without_the_collector() -> Iterator[None]:
    """A loaded run has millions of objects and no cycle; searching them would double the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def gate(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The run that is trusted.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The run of the candidate.")],
    config: Config = None,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TERMINAL,
    allow_cpu: AllowCpu = False,
    across_models: AcrossModels = False,
) -> None:
    """Compare two runs. Exits with 0 if it is safe, 1 on a regression, 2 if it cannot tell."""
    from ..upgrade.gate import Policy, decide, load_run, render

    with refusing_bad_input(), without_the_collector():
        policy = Policy.read(config, allow_cpu, across_models)
        decision = decide(load_run(before, across_models), load_run(after, across_models), policy)
    typer.echo(render(decision, form))
    raise typer.Exit(decision.exit_code)


def merge(
    runs: Runs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
) -> None:
    """Join shards, hosts or phases into one run's folder."""
    with refusing_bad_input():
        for remark in merge_runs(runs, output):
            typer.echo(printable(remark), err=True)
    typer.echo(printable(str(output)))


def report(
    runs: Runs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML page.")],
    baseline: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Default: the run named before the last.")
    ] = None,
    config: Config = None,
    allow_cpu: AllowCpu = False,
    across_models: AcrossModels = False,
) -> None:
    """Write one HTML page on the last run named: against the one before it, and over all."""
    from ..upgrade.gate import Policy
    from ..upgrade.report import write_report

    with refusing_bad_input(), without_the_collector():
        if output.is_dir() or output.name in ("run.json", "results.jsonl"):
            raise FolderError(f"{output} is no place for a page; name a file such as report.html")
        write_report(runs, baseline, Policy.read(config, allow_cpu, across_models), output)
    typer.echo(printable(str(output)))


def nightly(
    context: typer.Context,
    home: Home = HOME,
    budget: Annotated[
        float, typer.Option(metavar="MINUTES", help="Trims find, the repeats and the fuzzing.")
    ] = 120,
    processes: Annotated[str, typer.Option("--processes", "-n", metavar="N")] = "auto",
    every_gpu: Annotated[bool, typer.Option("--every-gpu", help="Test each card.")] = False,
    date: Annotated[
        datetime.datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Default: today.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the last night, if it was cut off.")
    ] = False,
    config: Config = None,
    allow_cpu: AllowCpu = False,
    across_models: AcrossModels = False,
) -> None:
    """Run every phase, gate the night, and write its report. Takes the options of `run` too."""
    from ..upgrade.gate import Policy
    from ..upgrade.nightly import Night, State, night_to_resume

    with refusing_bad_input():
        if not 0 <= budget <= MAX_BUDGET:
            raise FolderError(f"--budget: {budget:g} is not from 0 to {MAX_BUDGET:,} minutes")
        policy = Policy.read(config, allow_cpu, across_models)
        day = (date or datetime.datetime.now()).date()
        night = Night(home, State(day, 60 * budget, context.args, every_gpu), processes)
        resumed = night_to_resume(home, day, any_date=date is None) if resume else None
        raise typer.Exit(night.run(policy, resumed))


def accept(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN]", help="Default: the latest night.")
    ] = None,
    home: Home = HOME,
    allow_cpu: AllowCpu = False,
) -> None:
    """Make a run the baseline that `nightly` gates against."""
    from ..upgrade.nightly import accept_baseline

    with refusing_bad_input():
        typer.echo(printable(accept_baseline(home, run, allow_cpu)))
