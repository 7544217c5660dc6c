"""Reading a file of known issues. docs/known-issues.md describes its keys."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..backends import BACKENDS
from ..cases.base import LAYOUTS
from ..cases.ops import CASE_TYPES
from ..cases.precision import PRECISIONS
from .records import CASE_SUITES, SOUND, Verdict

MAX_FILE_BYTES = 4 * 2**20
COMPARISON = r"(<=|>=|<|>|==|!=)\s*(\d+\.?\d*)"
TEXTS = ("id", "reason")
RANGES = ("cudnn", "framework")
# Keys that take one value or a list of them, with what a value must match and an example.
LISTS = {
    "backend": ("|".join(BACKENDS), "torch"),
    "suite": ("|".join([*CASE_TYPES, *CASE_SUITES, "params", "dispatch"]), "conv"),
    "name": (r"\S+", "conv-n1-*-fp16-nchw"),
    "variant": (r"[\w:-]+", "padded-strides"),
    "engine": (r"((fwd|bwd|dgrad|wgrad|fused):)?\w+", "wgrad:20"),
    "pass": ("fwd|bwd|dgrad|wgrad", "dgrad"),
    "verdict": ("|".join(set(Verdict) - set(SOUND)), "mismatch"),
    "status": (r"cudnn_status_\w+", "CUDNN_STATUS_EXECUTION_FAILED"),
    "message": (r"\S.*", "misaligned address"),
    "architecture": (r"sm_\d+", "sm_90"),
}
KEYS = (*TEXTS, *RANGES, *LISTS, "max_share_of_bound", "case", "some_cases")
NAMED_VALUES = {
    "mode": [mode for kind in CASE_TYPES.values() for mode in kind.modes],
    "dtype": [*PRECISIONS],
    "layout": [*LAYOUTS],
}
CONDITIONS = {"rank", "uneven_padding"}.union(*(kind.words for kind in CASE_TYPES.values()))

Entry = dict[str, Any]


class KnownIssueError(ValueError):
    """The message is one line."""


def read_known_issues(path: Path) -> list[Entry]:
    """Checked, with keys and values in lower case and every choice as a list."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise KnownIssueError(f"the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
        tables = document.pop("issue", [])
        if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
            raise KnownIssueError("each entry must begin with the line [[issue]]")
        return [read_entry(number, lower_keys(table)) for number, table in enumerate(tables, 1)]
    except OSError as error:
        raise KnownIssueError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise KnownIssueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, KnownIssueError) as error:
        raise KnownIssueError(f"{path}: {error}") from None


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def read_entry(number: int, table: Entry) -> Entry:
    try:
        entry = {key: read_value(key, value) for key, value in table.items()}
        if missing := [key for key in TEXTS if key not in entry]:
            raise KnownIssueError(f"it has no '{missing[0]}'")
        if entry.keys() <= {*TEXTS, "some_cases"}:
            raise KnownIssueError("it has no condition, so it would excuse every failure")
    except KnownIssueError as error:
        raise KnownIssueError(f"issue {number}: {error}") from None
    return entry


def read_value(key: str, value: Any) -> Any:
    if key in TEXTS and isinstance(value, str) and value.strip():
        return " ".join(value.split())
    if key in RANGES:
        return version_range(key, value)
    if key in LISTS:
        return choices(key, value, *LISTS[key])
    if key == "max_share_of_bound" and type(value) in (int, float) and 1 < value < 1e300:
        return value
    if key == "some_cases" and isinstance(value, bool):
        return value
    if key == "case" and isinstance(value, dict) and value:
        return {name: condition(name, wanted) for name, wanted in lower_keys(value).items()}
    if key in KEYS:
        kind = {"case": "a table of conditions", "max_share_of_bound": "a number above 1"}
        kind["some_cases"] = "true or false"
        raise KnownIssueError(f"'{key}' must be {kind.get(key, 'text')}")
    raise KnownIssueError(f"{key!r} is not a key{did_you_mean(key, KEYS)}")


def version_range(key: str, value: Any) -> str:
    try:
        if isinstance(value, str) and value.strip():
            return str(SpecifierSet(f"=={value}.*" if value[0].isdigit() else value))
    except InvalidSpecifier:
        pass
    raise KnownIssueError(f'{key} = {value!r} is no version range; write it like ">=9.14,<9.20"')


def choices(key: str, value: Any, pattern: str, example: str) -> list[str]:
    values = [str(one).strip().lower() for one in (value if isinstance(value, list) else [value])]
    for one in values or [""]:
        if not re.fullmatch(pattern, one):
            raise KnownIssueError(f'{key} = {one!r} is not valid; write it like "{example}"')
    return values


def condition(name: str, wanted: Any) -> list[str]:
    name_in_case = "size" if name == "in" else name
    if name_in_case not in CONDITIONS:
        raise KnownIssueError(f"a case has no {name!r}{did_you_mean(name, CONDITIONS)}")
    if name in NAMED_VALUES:
        return choices(name, wanted, "|".join(NAMED_VALUES[name]), NAMED_VALUES[name][0])
    return choices(name, wanted, rf"true|false|%[1-9]\d*|\d+\.?\d*(e-\d+)?|{COMPARISON}", ">=5")


def did_you_mean(word: str, known: Any) -> str:
    return "".join(f"; did you mean {close!r}?" for close in get_close_matches(word, known, n=1))
