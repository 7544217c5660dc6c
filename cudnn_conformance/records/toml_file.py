"""What the TOML files that users write have in common."""

import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, UnsetType

MAX_FILE_BYTES = 4 * 2**20
SHOWN_CHARACTERS = 200
HEADING = re.compile(r"(?m)^[ \t]*\[\[?[\w. \t]+\]")
HINTS = {
    "[\u201c\u201d\u2018\u2019\u201e]": 'write quotes as "',
    r"\b(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    "\xa0": "it has a non-breaking space",
}

Document = TypeVar("Document", bound=Struct)
Text = Annotated[str, Meta(pattern=r"\S")]
Choices = str | int | list[str | int] | UnsetType


class TomlError(ValueError):
    """The message is one line."""


class Table(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


def read_toml(path: Path, kind: type[Document]) -> Document:
    """Letter case does not matter in a key."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise TomlError(f"the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        # Before parsing, or [[Issue]] would begin another list than [[issue]].
        document = tomllib.loads(HEADING.sub(lambda heading: heading[0].lower(), text))
        return msgspec.convert(with_lower_keys(document), kind)
    except OSError as error:
        why = error.strerror
    except UnicodeDecodeError:
        why = "not UTF-8 text; save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        why = with_its_line(str(error), text)
    except msgspec.ValidationError as error:
        why = in_users_words(str(error), kind)
    except (ValueError, RecursionError) as error:
        why = str(error)
    raise TomlError(f"{path}: {why}")


def with_lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(with_lower_keys, value)]
    if not isinstance(value, dict):
        return value
    table = {}
    for key, own in value.items():
        if key.lower() in table:
            raise TomlError(f"{key.lower()!r} is given twice in one table")
        table[key.lower()] = with_lower_keys(own)
    return table


def with_its_line(message: str, text: str) -> str:
    number = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    line = line.strip(" \t")[:SHOWN_CHARACTERS]
    hints = [hint for pattern, hint in HINTS.items() if re.search(pattern, line)]
    return "; ".join([f"{message}: {line}", *hints])


def in_users_words(message: str, kind: type[Struct]) -> str:
    """msgspec names a place as `$.issue[0].id`."""
    what, _, place = message.partition(" - at `$.")
    place = re.sub(r"\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", place.rstrip("`"))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", what):
        what = f"{unknown[1]!r} is not a key here{did_you_mean(unknown[1], keys_in(kind))}"
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", what):
        what = f"it has no {missing[1]!r}"
    elif what == "Expected `array`, got `object`":
        what = f"each entry must begin with the line [[{place}]]"
    elif what.startswith("Expected `str` matching"):
        what = "it is blank"
    return ": ".join(filter(None, [*place.split("."), what]))


def keys_in(kind: type[Struct]) -> set[str]:
    _, tables = msgspec.json.schema_components([kind])
    return {key for table in tables.values() for key in table["properties"]}


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, set(known) - {word}, n=1, cutoff=0.7)
    return "".join(f"; did you mean {one!r}?" for one in close)
