"""The conditions that known issues and waivers share, and what each is held against."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from msgspec import UNSET, field, to_builtins

from ..numerics import Kind
from ..ops import CASE_TYPES
from .keys import BACKEND_NAMES, CASE_SUITES, Key
from .symptoms import Symptom
from .toml_file import Choices, Table, TomlError

Facts = dict[str, list[str]]
Patterns = Mapping[str, tuple[str, str]]  # by key: what a value must match, and an example

# Each takes one value or a list of them: what a value must match, and an example.
OF_A_TEST = {
    "backend": ("|".join(BACKEND_NAMES), "torch"),
    "suite": ("|".join([*CASE_TYPES, *CASE_SUITES, "network", "params", "dispatch"]), "conv"),
    "name": (r"\S+", "conv-n1-*-fp16-nchw"),
    "variant": (r"[\w:-]+", "padded-strides"),
}
OF_A_SYMPTOM = {
    "engine": (r"((fwd|bwd|dgrad|wgrad|fused):)?\w+", "wgrad:20"),
    "pass": ("fwd|bwd|dgrad|wgrad", "dgrad"),
    "tensor": (r"\S.*", "dw"),
    "kind": ("|".join(Kind), "wrong-value"),
    "status": (r"cudnn_status_\w+", "CUDNN_STATUS_EXECUTION_FAILED"),
    "signal": (r"sig\w+", "SIGSEGV"),
}


class Conditions(Table, kw_only=True):
    backend: Choices = UNSET
    suite: Choices = UNSET
    name: Choices = UNSET
    variant: Choices = UNSET
    engine: Choices = UNSET
    pass_name: Choices = field(default=UNSET, name="pass")
    tensor: Choices = UNSET
    kind: Choices = UNSET
    status: Choices = UNSET
    signal: Choices = UNSET


def conditions_in(table: Table, patterns: Patterns) -> dict[str, list[str]]:
    """Those that are given, checked, in lower case, and each as a list."""
    given = to_builtins(table)
    return {key: choices(key, given[key], *patterns[key]) for key in patterns if key in given}


def choices(key: str, value: Any, pattern: str, example: str) -> list[str]:
    values = [str(one).strip().lower() for one in (value if isinstance(value, list) else [value])]
    for one in values or [""]:
        if not re.fullmatch(pattern, one):
            raise TomlError(f'{key} = {one!r} is not valid; write it like "{example}"')
    return values


def facts_of_test(key: Key) -> Facts:
    return {
        "backend": [key.backend],
        "suite": [key.suite, key.op or ""],
        "name": [key.case],
        "variant": key.variant.split(","),
    }


def facts_of_engine(pin: str | None) -> Facts:
    return {"engine": [pin, pin.partition(":")[2]] if pin else ["none"]}


def facts_of_symptom(symptom: Symptom) -> Facts:
    words = (symptom.status or "").split("_")
    return facts_of_engine(symptom.engine) | {
        "pass": [symptom.pass_name or ""],
        "tensor": [symptom.tensor or ""],
        "kind": [symptom.kind],
        "status": ["_".join(words[:count]) for count in range(1, len(words) + 1)],  # sub-codes too
        "signal": [symptom.signal or ""],
    }


def fits(conditions: Mapping[str, list[str]], facts: Facts) -> bool:
    """A condition on something that `facts` does not name is left to the caller."""
    return all(
        any(fnmatchcase(value.lower(), p) for value in values if value for p in conditions[name])
        for name, values in facts.items()
        if name in conditions
    )
