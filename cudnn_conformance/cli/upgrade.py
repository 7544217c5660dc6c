"""The command `cudnn-conformance upgrade`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ..cases import CaseError
from ..host.terminal import refuse
from ..libcudnn.candidate import CandidateError
from .folders import AcrossModels, AllowCpu, Config, refusing_bad_input


class WithAProgram(TyperCommand):
    """The parser would drop the `--` that parts the options of `run` from the program."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["program"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def upgrade(
    context: typer.Context,
    candidate: Annotated[
        str,
        typer.Argument(
            metavar="CANDIDATE",
            help="A cuDNN version, a folder of libraries, a Python environment, driver or later.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    baseline: Annotated[
        str | None, typer.Option(metavar="SIDE", help="Like CANDIDATE. Default: what is installed.")
    ] = None,
    no_timings: Annotated[bool, typer.Option("--no-timings", help="On a shared card.")] = False,
    config: Config = None,
    allow_cpu: AllowCpu = False,
    across_models: AcrossModels = False,
) -> None:
    """Run both sides, gate them, and write the page. Takes the options of `run`, and -- COMMAND."""
    from ..upgrade.gate import Policy
    from ..upgrade.trial.upgrade import Upgrade

    if candidate.startswith("-"):
        refuse(f"name the candidate before {candidate}")
    with refusing_bad_input():
        policy = Policy.read(config, allow_cpu, across_models)
        given = (candidate, baseline, context.args, context.meta["program"], not no_timings)
        try:
            raise typer.Exit(Upgrade(output, *given, policy).run())
        except (CandidateError, CaseError) as error:
            refuse(error)
