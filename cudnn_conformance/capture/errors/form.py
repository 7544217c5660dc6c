"""How a form of error is described, and what their readers share.

Its patterns see a text without white space, so that it may have been wrapped anywhere.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...cases import Case, Shape
from ...cases.strides import strides_for
from ...libcudnn import Described
from ...ops.reading import Mismatch

LIST = r"\[\d+(?:,\d+)*\]"


class Lacking(Exception):
    """Names what a text would have to hold as well."""


class Ambiguous(Exception):
    """Names the readings of a text."""


@dataclass(frozen=True)
class Field:
    """Lies within one printed line, as other lines may come between two."""

    name: str
    pattern: str  # fields that are printed alike share it, and their order tells them apart
    is_required: bool = True
    is_telling: bool = True  # or else any other text may hold it too


Values = dict[str, re.Match[str]]  # by the field's name


@dataclass(frozen=True, eq=False)
class Form:
    name: str
    fields: tuple[Field, ...]  # as they are printed
    read: Callable[[Values], Sequence[Case | str]]  # cases, and remarks on them
    cue: str = ""  # words that betray it in a long log
    looks_back: bool = False  # to lines that define what it names


def heading(pattern: str, is_telling: bool = True) -> Field:
    """Holds no value, but shows that another error begins."""
    return Field("", pattern, is_required=False, is_telling=is_telling)


def numbers(text: str) -> Shape:
    return tuple(map(int, re.findall(r"-?\d+", text)))


def braces(depth: int) -> str:
    inner = f"|{braces(depth - 1)}" if depth > 1 else ""
    return rf"\{{(?:[^{{}}]++{inner})*+\}}"


def laid_out(dtype: str, shape: Shape, channels_last: bool) -> Described:
    return Described(dtype, shape, strides_for(shape, True) if channels_last else ())


def agree(what: str, *values: object) -> None:
    if others := [value for value in values if value != values[0]]:
        raise Mismatch(f"{what} is both {values[0]} and {others[0]}")
