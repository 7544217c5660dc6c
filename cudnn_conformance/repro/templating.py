"""The templates' dialect of Jinja, and the functions that they call.

A line that begins with `%` is a statement. One that ends in `#if CONDITION` is left out unless that
holds, and the next may end in `#else`.
"""

import re
from enum import IntEnum
from pathlib import Path
from typing import Any

import jinja2

from ..backends.common import split_padding
from ..cases.base import Padding, Shape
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


def strides(shape: Shape, channels_last: bool, padded: bool) -> Shape:
    axes = list(range(len(shape)))
    found, extent = [0] * len(shape), 1
    for axis in reversed([0, *axes[2:], 1] if channels_last else axes):
        found[axis] = extent
        extent *= shape[axis] + padded * (8 if extent == 1 else 1)
    return tuple(found)


def fed_padding(case: Any) -> Padding:
    """Output padding below the stride adds no window. More would, so it comes off the padding."""
    axes = zip(case.pad, getattr(case, "outpad", [0] * case.rank), case.stride, strict=True)
    return tuple((before, after - max(extra - s + 1, 0)) for (before, after), extra, s in axes)


def is_same(size: Shape, span: Shape, stride: Shape, pad: Padding) -> bool:
    """Whether this is the padding that TensorFlow calls SAME."""
    total = (max((n - 1) // s * s + k - n, 0) for n, k, s in zip(size, span, stride, strict=True))
    return pad == tuple((t // 2, t - t // 2) for t in total) and all(map(int.__le__, span, size))


TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(source_of),
    undefined=jinja2.StrictUndefined,
    line_statement_prefix="%",
    keep_trailing_newline=True,
)
FUNCTIONS = (enum, strides, fed_padding, is_same, split_padding, tuple, zip)
TEMPLATES.globals |= {function.__name__: function for function in FUNCTIONS}
