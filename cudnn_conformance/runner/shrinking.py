"""Shrinking a failing case to the smallest that fails the same way."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..cases import Case, CaseError
from ..cases.folding import judgeable
from ..cases.simpler import smaller

TRIES_PER_REPORT = 10


def shrink(
    case: Case, fails: Callable[[Case], bool], seconds: float, tell: Callable[[str], None]
) -> tuple[Case, bool]:
    """The case where no simpler neighbour fails, and whether the search got there in time."""
    deadline = time.monotonic() + seconds
    tried: set[Case] = set()
    while True:
        for candidate in sorted(set(simpler(case)) - tried, key=weight):
            if time.monotonic() > deadline:
                return case, False
            tried.add(candidate)
            if fails(candidate):
                case = candidate
                tell(f"Try {len(tried)} fails too: {case}")
                break
            if len(tried) % TRIES_PER_REPORT == 0:
                tell(f"{len(tried)} tried; the smallest is still {case}")
        else:
            return case, True


def weight(case: Case) -> tuple[int, int, str]:
    return sum(case.elements.values()), len(case.id), case.id


def simpler(case: Case) -> Iterator[Case]:
    """Every valid case one step down. The op, its mode, the type and the layout stay."""
    for change in changes(case):
        with suppress(CaseError):
            yield judgeable(replace(case, **change))


def changes(case: Case) -> Iterator[dict[str, Any]]:
    for name in case.words:
        value, default = getattr(case, name), case.__dataclass_fields__[name].default
        yield from ({name: less} for less in smaller(value, case.least(name)))
        if isinstance(value, float) and value != default:
            yield {name: default}
    yield from case.simpler_together()
