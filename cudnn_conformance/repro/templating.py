"""The templates' dialect of Jinja, and the functions that they call.

A line that begins with `%` is a statement. One that ends in `#if CONDITION` is left out unless that
holds, and the next may end in `#else`.
"""

import re
from enum import IntEnum
from math import log2
from pathlib import Path

import jinja2

from ..backends.layouts import pads_like_same, split_padding
from ..cases.strides import strides_for, strides_in_order
from ..cases.views import placement
from ..libcudnn import constants

CONDITIONAL = re.compile(r"(?m)^(.*)  #if (.*)\n(?:(.*)  #else\n)?")


def source_of(name: str) -> str | None:
    def block(line: re.Match[str]) -> str:
        otherwise = f"% else\n{line[3]}\n" if line[3] else ""
        return f"% if {line[2]}\n{line[1]}\n{otherwise}% endif\n"

    path = Path(__file__).with_name("templates") / name
    return CONDITIONAL.sub(block, path.read_text()) if path.is_file() else None


def enum(name: str) -> int:
    """By its name in C, less `CUDNN_`. A knob that is newer than the binding goes by its number."""
    kinds = (k for k in vars(constants).values() if isinstance(k, type) and issubclass(k, IntEnum))
    known = {constants.logged_name(member): int(member) for kind in kinds for member in kind}
    return known[name] if name in known else int(name.rpartition("_")[2])


TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(source_of),
    undefined=jinja2.StrictUndefined,
    line_statement_prefix="%",
    keep_trailing_newline=True,
)
FUNCTIONS = (
    enum,
    log2,
    placement,
    strides_for,
    strides_in_order,
    pads_like_same,
    split_padding,
    tuple,
    zip,
)
TEMPLATES.globals |= {function.__name__: function for function in FUNCTIONS}
