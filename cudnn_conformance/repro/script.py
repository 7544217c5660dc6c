"""A script: a comment, the code that its case reaches, and the call that runs it."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from typing import Any

from ..backends.common import Settings
from ..backends.direct import Memory
from ..cases import Case
from ..host.terminal import printable
from ..libcudnn.engine import Engine
from ..numerics.rounding import Reference
from ..ops import trials_of
from ..ops.conv.algorithms import Algorithm
from .flatten import Names, import_lines, section, unique_names
from .modules import Import, Module, Project
from .selection import Selection
from .source import Source

LONGEST_TIMEOUT = 10**9  # the watchdog takes no infinity


@dataclass(frozen=True)
class ScriptRequest:
    case: Case
    reference: Reference
    backend_module: str
    settings: Settings
    seed: int
    repeat: int
    timeout: float
    algorithms: dict[str, Algorithm]  # by pass
    comment: list[str]  # any text
    trials: Callable[..., Any] = trials_of
    # For a direct backend: the memory of each fill, and the one engine to run.
    memories: Sequence[Memory] = ()
    engine: Engine | None = None


def write_script(request: ScriptRequest) -> str:
    origins = (__name__, request.reference.__module__, request.backend_module)
    project = Project({origin.partition(".")[0] for origin in origins}, request.case)
    selection = Selection(project, Module("script", Source(closing_call(request))))
    names = unique_names(selection)
    top = [docstring(request.case, names), as_comment(request.comment), import_lines(names)]
    sections = [section(selection, module, names) for module in selection.modules()]
    return "\n\n".join(["\n".join(filter(None, top)), *sections])


def docstring(case: Case, names: Names) -> str:
    """It comes first, because Python reads `coding:` in a comment on the first two lines."""
    imported = {found.module.partition(".")[0] for found in names if isinstance(found, Import)}
    packages = " and ".join(sorted(imported - sys.stdlib_module_names))
    return (
        f'"""{case.id}\n\n'
        "Runs this case forward and backward, and compares every result with NumPy in float64.\n"
        "Exits with 0 only if all is right. The case and the framework's calls are at the end.\n"
        f'Needs Python 3.11 or later, with {packages}.\n"""\n'
    )


def as_comment(texts: list[str]) -> str:
    lines = (line for text in texts for line in text.splitlines() or [""])
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in lines)


def closing_call(request: ScriptRequest) -> str:
    """The module from which all else is reached. Its imports set the order of the sections."""
    case, reference, types = request.case, request.reference, set[type]()
    case_literal, settings_literal = literal(case, types), literal(request.settings, types)
    engine = literal(request.engine, types)
    algorithms = [f"{name!r}: {literal(own, types)}" for name, own in request.algorithms.items()]
    arguments = [f"({literal(memory, types)}, ENGINE)" for memory in request.memories]
    plain = ["()"] * len(request.trials(case, reference, request.seed))
    per_fill = "".join(f"        {a},\n" for a in arguments or plain)
    imports = sorted(f"from {kind.__module__} import {kind.__name__}" for kind in types)
    return f'''"""The case, and how it is run."""
import sys
from {type(case).__module__} import {type(case).__name__}
from {reference.__module__} import {reference.__name__} as reference
from {request.trials.__module__} import {request.trials.__name__} as trials
from {__package__}.main import Repro, main
from {request.backend_module} import start, {case.op} as launch
{"; ".join(imports)}

CASE = {case_literal}
{type(case).__name__}.id = "{case.id}"  # also seeds the inputs
{f"ENGINE = {engine}" * bool(arguments)}
REPRO = Repro(
    case=CASE,
    settings={settings_literal},
    seed={request.seed},
    repeat={request.repeat},
    timeout={min(request.timeout, LONGEST_TIMEOUT)},
    algorithms={{{", ".join(algorithms)}}},
    reference=reference,
    start=start,
    launch=launch,
    trials=trials,
    passes={case.passes_of(request.engine.operation if request.engine else None)},
    arguments=[
{per_fill}    ],
)

if __name__ == "__main__":
    sys.exit(main(REPRO))
'''


def literal(value: Any, types: set[type]) -> str:
    """Code that rebuilds a value. The types that it names are added to `types`."""
    if isinstance(value, Enum):
        types.add(type(value))
        return f"{type(value).__name__}.{value.name}"
    if not is_dataclass(value):
        return 'float("inf")' if value == math.inf else repr(value)
    types.add(type(value))
    arguments = [f"{f.name}={literal(getattr(value, f.name), types)}" for f in fields(value)]
    if isinstance(value, Case):
        return f"{type(value).__name__}(\n" + "".join(f"    {a},\n" for a in arguments) + ")"
    return f"{type(value).__name__}({', '.join(arguments)})"
