"""Reading ids and case files, the way people type them."""

import re
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from .base import LAYOUTS, Case, CaseError
from .folding import judgeable
from .ops import CASE_TYPES
from .precision import PRECISIONS

MAX_ID_CHARACTERS = 1000
MAX_FILE_BYTES = 32 * 2**20

FLAGS = ("bias", "bidir", "nobias", "ragged")
NUMBER = r"[0-9]+"
SIDES = rf"{NUMBER}(\+{NUMBER})?"
# How a field's value is written, and an example for the error message.
COUNT = (NUMBER, "8")
PER_AXIS = (rf"{NUMBER}(x{NUMBER})*", "3x3")
SYNTAX = {
    **dict.fromkeys(("size", "kernel", "stride", "outpad", "dilation"), PER_AXIS),
    "pad": (rf"{SIDES}(x{SIDES})*", "0+1x2"),
    "eps": (r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-?[0-9]+)?", "0.001"),
}


def parse_case(text: str) -> Case:
    if len(text) > MAX_ID_CHARACTERS:
        raise CaseError(f"the id has {len(text):,} characters; the limit is {MAX_ID_CHARACTERS:,}")
    words = split_words(text)
    op = next((word for word in words if word in CASE_TYPES), None)
    if op is None:
        found = f"{words[0]!r} is not an op" if words else "the id is empty"
        raise CaseError(f"{found}; begin with one of {', '.join(CASE_TYPES)}")
    kind = CASE_TYPES[op]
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


def read_case_file(path: Path) -> list[Case]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise CaseError(f"{path}: the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")

    cases = []
    for number, line in enumerate(content.splitlines(), start=1):
        try:
            if text := line.partition(b"#")[0].decode("utf-8-sig").strip():
                cases.append(parse_case(text))
        except UnicodeDecodeError:
            raise CaseError(f"{path}, line {number}: not UTF-8 text; save it as UTF-8") from None
        except CaseError as error:
            raise CaseError(f"{path}, line {number}: {error}") from None
    if not cases:
        raise CaseError(f"{path}: the file holds no case id")
    return cases


def split_words(text: str) -> list[str]:
    text = re.sub(r"(?<=\d)\s*([x+])\s*(?=\d)", r"\1", text.lower())
    text = re.sub(r"(?<=[a-z])\s+(?=[\d.])", "", text)
    # A hyphen before a digit is a sign, and stays with its word.
    return [word for word in re.split(r"\s|-(?!\d)", text) if word]


def choices(kind: type[Case]) -> dict[str, tuple[str, ...]]:
    every = {"mode": kind.modes, "dtype": tuple(PRECISIONS), "layout": LAYOUTS}
    return {field: options for field, options in every.items() if field in kind.words}


@cache
def prefixes(kind: type[Case]) -> dict[str, str]:
    """The start of each word that carries numbers, with its field."""
    numeric = (field for field in kind.words if field not in (*choices(kind), *FLAGS))
    return {"in" if field == "size" else field: field for field in numeric}


def read_word(kind: type[Case], word: str) -> tuple[str, Any]:
    for field, options in choices(kind).items():
        if word in options:
            return field, word
    if word in FLAGS and word in kind.words:
        return word, True

    prefix = re.split(r"[^a-z]", word)[0]
    if prefix not in prefixes(kind):
        raise CaseError(f"{word!r} is not a word of {kind.op}{suggestion(kind, word, prefix)}")
    field, value = prefixes(kind)[prefix], word.removeprefix(prefix)
    pattern, example = SYNTAX.get(field, COUNT)
    if not re.fullmatch(pattern, value):
        cause = "cannot be negative" if "-" in value else "cannot be read"
        raise CaseError(f"{word!r} {cause}; write it like '{prefix}{example}'")
    return field, read_value(field, value)


def read_value(field: str, text: str) -> Any:
    if field == "eps":
        return float(text)
    if field == "pad":
        sides = (axis.split("+") for axis in text.split("x"))
        return tuple((int(side[0]), int(side[-1])) for side in sides)
    return tuple(map(int, text.split("x"))) if field in SYNTAX else int(text)


def suggestion(kind: type[Case], word: str, prefix: str) -> str:
    whole = [option for options in choices(kind).values() for option in options]
    whole += [flag for flag in FLAGS if flag in kind.words]
    respelled = [
        known + word.removeprefix(prefix) for known in get_close_matches(prefix, prefixes(kind))
    ]
    close = get_close_matches(word, whole + respelled, n=1)
    if close:
        return f"; did you mean {close[0]!r}?"
    return f", which takes {', '.join([*prefixes(kind), *whole])}"


def describe(kind: type[Case], field: str) -> str:
    if field in choices(kind):
        what = "type" if field == "dtype" else field
        return f"a {what}: one of {', '.join(choices(kind)[field])}"
    prefix = "in" if field == "size" else field
    return f"the word '{prefix}', as in '{prefix}{SYNTAX.get(field, COUNT)[1]}'"
