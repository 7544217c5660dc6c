"""What the TOML files that users write have in common."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 4 * 2**20


class TomlError(ValueError):
    """The message is one line."""


@contextmanager
def toml_file(path: Path) -> Iterator[dict[str, Any]]:
    """Its top-level keys in lower case. An error in reading them gets the file's name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TomlError(f"the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        yield lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise TomlError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TomlError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, TomlError) as error:
        raise TomlError(f"{path}: {error}") from None


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def are_tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(table, dict) for table in value)


def choices(key: str, value: Any, pattern: str, example: str) -> list[str]:
    values = [str(one).strip().lower() for one in (value if isinstance(value, list) else [value])]
    for one in values or [""]:
        if not re.fullmatch(pattern, one):
            raise TomlError(f'{key} = {one!r} is not valid; write it like "{example}"')
    return values


def did_you_mean(word: str, known: Any) -> str:
    return "".join(f"; did you mean {close!r}?" for close in get_close_matches(word, known, n=1))
