"""Reading an id, the way people type them."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from .base import Case, CaseError, Padding, Shape
from .folding import judgeable

MAX_ID_CHARACTERS = 1000

NUMBER = r"[0-9]+"
SIDES = rf"{NUMBER}(\+{NUMBER})?"
# By a field's type: how its value is written, and an example for the error message.
SYNTAX: dict[Any, tuple[str, str]] = {
    int: (NUMBER, "8"),
    Shape: (rf"{NUMBER}(x{NUMBER})*", "3x3"),
    Padding: (rf"{SIDES}(x{SIDES})*", "0+1x2"),
    float: (r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-?[0-9]+)?", "0.001"),
}


def read_id(text: str, kinds: Mapping[str, type[Case]]) -> Case:
    if len(text) > MAX_ID_CHARACTERS:
        raise CaseError(f"the id has {len(text):,} characters; the limit is {MAX_ID_CHARACTERS:,}")
    words = split_words(text)
    op = next((word for word in words if word in kinds), None)
    if op is None:
        found = f"{words[0]!r} is not an op" if words else "the id is empty"
        raise CaseError(f"{found}; begin with one of {', '.join(kinds)}")
    kind = kinds[op]
    words.remove(op)

    values: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for word in words:
        field, values_of_field = read_word(kind, word)
        if field in values:
            raise CaseError(f"{word!r} comes after {spelled[field]!r}; keep one of them")
        values[field], spelled[field] = values_of_field, word
    for field in kind.required_fields():
        if field not in values:
            raise CaseError(f"{op} needs {describe(kind, field)}")
    return judgeable(kind(**values))


def split_words(text: str) -> list[str]:
    text = re.sub(r"(?<=\d)\s*([x+])\s*(?=\d)", r"\1", text.lower())
    text = re.sub(r"(?<=[a-z])\s+(?=[\d.])", "", text)
    # A hyphen before a digit is a sign, and stays with its word.
    return [word for word in re.split(r"\s|-(?!\d)", text) if word]


def field_type(kind: type[Case], field: str) -> Any:
    return kind.__dataclass_fields__[field].type


def syntax(kind: type[Case], field: str) -> tuple[str, str]:
    pattern, example = SYNTAX[field_type(kind, field)]
    return pattern, kind.examples.get(field, example)


def flags(kind: type[Case]) -> list[str]:
    return [field for field in kind.words if field_type(kind, field) is bool]


@cache
def prefixes(kind: type[Case]) -> dict[str, str]:
    """The start of each word that carries numbers, with its field."""
    numeric = (field for field in kind.words if field_type(kind, field) in SYNTAX)
    return {"in" if field == "size" else field: field for field in numeric}


def read_word(kind: type[Case], word: str) -> tuple[str, Any]:
    for field, options in kind.choices().items():
        if word in options:
            return field, word
    if word in flags(kind):
        return word, True

    prefix = re.split(r"[^a-z]", word)[0]
    if prefix not in prefixes(kind):
        raise CaseError(f"{word!r} is not a word of {kind.op}{suggestion(kind, word, prefix)}")
    field, value = prefixes(kind)[prefix], word.removeprefix(prefix)
    pattern, example = syntax(kind, field)
    if not re.fullmatch(pattern, value):
        cause = "cannot be negative" if "-" in value else "cannot be read"
        raise CaseError(f"{word!r} {cause}; write it like '{prefix}{example}'")
    return field, read_value(field_type(kind, field), value)


def read_value(kind: Any, text: str) -> Any:
    if kind == Padding:
        sides = (axis.split("+") for axis in text.split("x"))
        return tuple((int(side[0]), int(side[-1])) for side in sides)
    return tuple(map(int, text.split("x"))) if kind == Shape else kind(text)


def suggestion(kind: type[Case], word: str, prefix: str) -> str:
    whole = [option for options in kind.choices().values() for option in options]
    whole += flags(kind)
    value = word.removeprefix(prefix)
    respelled = [known + value for known in get_close_matches(prefix, prefixes(kind))]
    close = get_close_matches(word, whole + respelled, n=1)
    if close:
        return f"; did you mean {close[0]!r}?"
    return f", which takes {', '.join([*prefixes(kind), *whole])}"


def describe(kind: type[Case], field: str) -> str:
    if field in kind.choices():
        what = "type" if field == "dtype" else field
        return f"a {what}: one of {', '.join(kind.choices()[field])}"
    prefix = "in" if field == "size" else field
    return f"the word '{prefix}', as in '{prefix}{syntax(kind, field)[1]}'"
