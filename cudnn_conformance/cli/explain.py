"""The command `cudnn-conformance explain`."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from ..cases import CaseError
from ..cases.grammar import split_words
from ..host.terminal import printable, refuse
from ..keras_layers.archive import ModelError, read_config
from ..keras_layers.criteria import KerasBackend
from ..keras_layers.explanation import explanation
from ..keras_layers.survey import survey
from ..ops import CASE_TYPES, parse_case
from ..records.concerns import issues_of, shape_issues_of
from ..records.known_file import shipped_issues
from ..records.toml_file import did_you_mean
from ..summary.defects import description

ID = re.compile(r"([^./]|\.\d)+")  # a point only in a number
LIKELY = "Known defects that default settings can meet on {}:"
OTHERS = "Known defects that need more than this shape, such as an engine, a view or a backend:"


def explain(
    subject: Annotated[
        str, typer.Argument(metavar="ID|MODEL.keras", help="A case, a known issue or a model.")
    ],
    backend: Annotated[
        KerasBackend | None, typer.Option(help="Only this Keras backend. Default: all three.")
    ] = None,
) -> None:
    """Name a case's known defects with their remedies, or what keeps a model's layers off cuDNN."""
    try:
        if os.path.isfile(subject) or not ID.fullmatch(subject):  # noqa: PTH113 (it never raises)
            lines = lines_about(Path(subject), [backend] if backend else list(KerasBackend))
        else:
            lines = [*defects_of(subject)]
    except (CaseError, ModelError) as error:
        refuse(f"{subject[:200]}: {error}")
    typer.echo("\n".join(map(printable, lines)))


def defects_of(text: str) -> Iterator[str]:
    entries, name = {entry["id"]: entry for entry in shipped_issues()}, text.strip().lower()
    if name in entries:
        yield from description(entries[name])
        return
    if not CASE_TYPES.keys() & split_words(name) or get_close_matches(name, entries, cutoff=0.8):
        raise CaseError(f"it is no case, known issue or file{did_you_mean(name, entries)}")
    case = parse_case(text)
    found = issues_of(case, entries.values())
    likely = shape_issues_of(case, found)
    others = [entry for entry in found if entry not in likely]
    for title, group in ((LIKELY, likely), (OTHERS, others)):
        yield from [title.format(case), ""] * bool(group)
        yield from (line for entry in group for line in (*description(entry), ""))
    if not likely:
        yield "No known defect that default settings meet has this shape as its mark."
    yield f"To test it here: cudnn-conformance run --case {case}"


def lines_about(model: Path, backends: list[KerasBackend]) -> list[str]:
    config = read_config(model)
    try:
        return list(explanation(survey(config), backends))
    except (AttributeError, LookupError, TypeError, ValueError):  # JSON of any other shape
        raise ModelError("its config.json does not describe a Keras 3 model") from None
