"""How a convolution was computed, by what cuDNN says of its engine. No result is evidence."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from ...libcudnn import Call

EVERY_TERM = sys.maxsize


@dataclass(frozen=True)
class Algorithm:
    transform: str | None = None  # fft or winograd
    half_roundings: int = 0  # how often it rounds a partial sum to the case's type


# For a pass whose engine will never be known, as a fault ended the job before cuDNN was heard.
UNHEARD = Algorithm("winograd", EVERY_TERM)

# Engines whose notes leave something out. docs/judging.md says how each was established.
UNDECLARED_WINOGRAD = {("wgrad", 17)}
PARTS_ROUNDED: dict[tuple[str, object], str] = {("wgrad", 47): "SPLIT_K"}  # the knob counts them


def algorithm_of(calls: Iterable[Call]) -> Algorithm:
    """A kernel that is not cuDNN's has no calls, and so counts as a plain sum."""
    notes: set[str] = set()
    parts = []
    for call in calls:
        notes.update(call.notes)
        if (engine := (call.operation, call.engine)) in UNDECLARED_WINOGRAD:
            notes.add("WINOGRAD")
        if engine in PARTS_ROUNDED and PARTS_ROUNDED[engine] in call.knobs:
            parts.append(max(call.knobs[PARTS_ROUNDED[engine]], 1))
    transform = "fft" if "FFT" in notes else "winograd" if "WINOGRAD" in notes else None
    if parts:
        return Algorithm(transform, max(parts) - 1)
    return Algorithm(transform, EVERY_TERM * ("REDUCED_PRECISION_REDUCTION" in notes))
