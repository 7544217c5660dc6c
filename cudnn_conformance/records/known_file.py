"""Reading a file of known issues. docs/known-issues.md describes its keys."""

from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..cases.base import LAYOUTS
from ..cases.ops import CASE_TYPES
from ..cases.precision import PRECISIONS
from .matching import OF_A_SYMPTOM, OF_A_TEST
from .toml_file import TomlError, are_tables, choices, did_you_mean, lower_keys, toml_file
from .verdicts import SOUND, Verdict

COMPARISON = r"(<=|>=|<|>|==|!=)\s*(\d+\.?\d*)"
TEXTS = ("id", "reason")
RANGES = ("cudnn", "framework", "keras")
LIMITS = {"max_share_of_bound": 1, "max_error": 0}  # with what each must be above
# Keys that take one value or a list of them, with what a value must match and an example.
LISTS = {
    **OF_A_TEST,
    **OF_A_SYMPTOM,
    "verdict": ("|".join(set(Verdict) - set(SOUND)), "mismatch"),
    "message": (r"\S.*", "misaligned address"),
    "architecture": (r"sm_\d+", "sm_90"),
}
KEYS = (*TEXTS, *RANGES, *LISTS, *LIMITS, "case", "some_cases")
NAMED_VALUES = {
    "mode": [mode for kind in CASE_TYPES.values() for mode in kind.modes],
    "dtype": [*PRECISIONS],
    "layout": [*LAYOUTS],
}
DERIVED = {
    "rank",
    "uneven_padding",
    "c_per_group",
    "k_per_group",
    "positions",
    "values_per_channel",
}
CONDITIONS = DERIVED.union(*(kind.words for kind in CASE_TYPES.values()))

Entry = dict[str, Any]
KnownIssueError = TomlError


def read_known_issues(path: Path) -> list[Entry]:
    """Checked, with keys and values in lower case and every choice as a list."""
    with toml_file(path) as document:
        tables = document.pop("issue", [])
        if document or not are_tables(tables):
            raise TomlError("each entry must begin with the line [[issue]]")
        return [read_entry(number, lower_keys(table)) for number, table in enumerate(tables, 1)]


def read_entry(number: int, table: Entry) -> Entry:
    try:
        entry = {key: read_value(key, value) for key, value in table.items()}
        if missing := [key for key in TEXTS if key not in entry]:
            raise TomlError(f"it has no '{missing[0]}'")
        if entry.keys() <= {*TEXTS, "some_cases"}:
            raise TomlError("it has no condition, so it would excuse every failure")
    except TomlError as error:
        raise TomlError(f"issue {number}: {error}") from None
    return entry


def read_value(key: str, value: Any) -> Any:
    if key in TEXTS and isinstance(value, str) and value.strip():
        return " ".join(value.split())
    if key in RANGES:
        return version_range(key, value)
    if key in LISTS:
        return choices(key, value, *LISTS[key])
    if key in LIMITS and type(value) in (int, float) and LIMITS[key] < value < 1e300:
        return value
    if key == "some_cases" and isinstance(value, bool):
        return value
    if key == "case" and isinstance(value, dict) and value:
        return {name: condition(name, wanted) for name, wanted in lower_keys(value).items()}
    if key in KEYS:
        kind = {name: f"a number above {least}" for name, least in LIMITS.items()}
        kind |= {"case": "a table of conditions", "some_cases": "true or false"}
        raise TomlError(f"'{key}' must be {kind.get(key, 'text')}")
    raise TomlError(f"{key!r} is not a key{did_you_mean(key, KEYS)}")


def version_range(key: str, value: Any) -> str:
    try:
        if isinstance(value, str) and value.strip():
            return str(SpecifierSet(f"=={value}.*" if value[0].isdigit() else value))
    except InvalidSpecifier:
        pass
    raise TomlError(f'{key} = {value!r} is no version range; write it like ">=9.14,<9.20"')


def condition(name: str, wanted: Any) -> list[str]:
    name_in_case = "size" if name == "in" else name
    if name_in_case not in CONDITIONS:
        raise TomlError(f"a case has no {name!r}{did_you_mean(name, CONDITIONS)}")
    if name in NAMED_VALUES:
        return choices(name, wanted, "|".join(NAMED_VALUES[name]), NAMED_VALUES[name][0])
    return choices(name, wanted, rf"true|false|!?%[1-9]\d*|\d+\.?\d*(e-\d+)?|{COMPARISON}", ">=5")
