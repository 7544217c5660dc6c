"""Shrinking a failing case to the smallest that fails the same way."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..cases import Case, CaseError, Conv
from ..cases.base import PER_AXIS_DEFAULTS, SpatialCase
from ..cases.folding import judgeable

PER_AXIS = ("size", "kernel", *PER_AXIS_DEFAULTS)
LEAST = {"pad": 0, "outpad": 0, "proj": 0}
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
    shapes = (case.input_shapes | case.upstream_shapes).values()
    return sum(map(math.prod, shapes)), len(case.id), case.id


def simpler(case: Case) -> Iterator[Case]:
    """Every valid case one step down. The op, its mode, the type and the layout stay."""
    for change in changes(case):
        with suppress(CaseError):
            yield judgeable(replace(case, **change))


def changes(case: Case) -> Iterator[dict[str, Any]]:
    for field in case.words:
        for value in smaller(getattr(case, field), LEAST.get(field, 1)):
            yield {field: value}
    if getattr(case, "eps", None) and not case.is_default("eps"):
        yield {"eps": case.__dataclass_fields__["eps"].default}
    if isinstance(case, Conv):
        c, k = case.c_per_group, case.k_per_group
        yield from ({"groups": g, "c": c * g, "k": k * g} for g in smaller(case.groups, 1))
        yield from ({"c": fewer * case.groups} for fewer in smaller(c, 1))
        yield from ({"k": fewer * case.groups} for fewer in smaller(k, 1))
    if isinstance(case, SpatialCase) and case.rank > 1:
        per_axis = {field: getattr(case, field) for field in PER_AXIS if field in case.words}
        for axis in range(case.rank):
            yield {field: (*v[:axis], *v[axis + 1 :]) for field, v in per_axis.items()}


def smaller(value: Any, least: int) -> Iterator[Any]:
    match value:
        case bool():
            yield from [False] * value
        case int():
            # Steps that halve find a threshold in few tries, and keep an alignment on the way.
            steps = {1 << power for power in range((value - least).bit_length())}
            yield from {value - step for step in steps} | {least, max(value // 2, least)} - {value}
        case tuple():
            for axis, own in enumerate(value):
                yield from (
                    (*value[:axis], less, *value[axis + 1 :]) for less in smaller(own, least)
                )
            if len(value) > 1 and len(set(value)) == 1:
                yield from ((less,) * len(value) for less in smaller(value[0], least))
