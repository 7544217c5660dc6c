"""Holding a plain program, with and without its remedy, against its results on the CPU."""

import json
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

# Of the largest right value. Rounding in bf16 gives a third of it, and each defect far more.
TOLERANCE = 0.04


class Way(Enum):
    RIGHT = auto()
    MET = auto()
    CURED = auto()


class Program(NamedTuple):
    results: Callable[[Way], list[Any]]
    faults: bool = False  # without its remedy, so that is not run


def error_of(got: np.ndarray, right: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(np.where(got == right, 0, abs(got - right)), nan=np.inf)
    return float(errors.max() / (abs(right).max(where=np.isfinite(right), initial=0) or 1))


def report(programs: dict[str, Program], on_host: Callable[[Any], np.ndarray]) -> None:
    """Prints the issue, whether it was met, whether it was cured, and the errors."""
    for issue, program in programs.items():
        right, errors = [*map(on_host, program.results(Way.RIGHT))], {}
        for way in (Way.CURED, *[Way.MET] * (not program.faults)):
            try:
                errors[way] = max(map(error_of, map(on_host, program.results(way)), right))
            except RuntimeError:
                errors[way] = np.inf
        met = None if program.faults else errors[Way.MET] > TOLERANCE
        words = ", ".join(f"{way.name.lower()} {error:.2g}" for way, error in errors.items())
        print(json.dumps([issue, met, errors[Way.CURED] <= TOLERANCE, words]), flush=True)
