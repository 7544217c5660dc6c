"""The command `cudnn-conformance explain`."""

from pathlib import Path
from typing import Annotated

import typer

from ..host.terminal import printable, refuse
from ..keras_layers.archive import ModelError, read_config
from ..keras_layers.criteria import KerasBackend
from ..keras_layers.explanation import explanation
from ..keras_layers.survey import survey


def explain(
    model: Annotated[Path, typer.Argument(metavar="MODEL.keras", help="A model saved by Keras 3.")],
    backend: Annotated[
        KerasBackend | None, typer.Option(help="Only this Keras backend. Default: all three.")
    ] = None,
) -> None:
    """Say, per recurrent layer of a saved Keras model, what keeps it off cuDNN."""
    try:
        lines = lines_about(model, [backend] if backend else list(KerasBackend))
    except ModelError as error:
        refuse(f"{model}: {error}")
    typer.echo("\n".join(map(printable, lines)))


def lines_about(model: Path, backends: list[KerasBackend]) -> list[str]:
    config = read_config(model)
    try:
        return list(explanation(survey(config), backends))
    except (AttributeError, LookupError, TypeError, ValueError):  # JSON of any other shape
        raise ModelError("its config.json does not describe a Keras 3 model") from None
