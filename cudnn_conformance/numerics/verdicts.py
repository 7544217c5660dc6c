"""How a test can end. Workers import this, and their interpreter may have nothing but NumPy."""

from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    MISMATCH = "mismatch"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INTERMITTENT = "intermittent"


SOUND = (Verdict.PASS, Verdict.FALLBACK, Verdict.UNSUPPORTED)
FAULTS = (Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT)
# How the reason begins, where a case is unsupported for want of time or of the host's memory.
BEYOND_THE_HOST = "too large"


class Kind(StrEnum):
    """What went wrong. All but the last three are a mismatch."""

    NOT_FINITE = "not-finite"
    WRONG_VALUE = "wrong-value"
    WRONG_FORM = "wrong-form"  # the shape or the type
    OUTSIDE_BUFFER = "outside-buffer"
    INPUT_CHANGED = "input-changed"
    UNWRITTEN = "unwritten"
    NOT_REPEATABLE = "not-repeatable"
    BROKEN_PROMISE = "broken-promise"  # of the documentation, whatever the values are
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"


def verdict_of(kind: Kind) -> Verdict:
    return Verdict(kind) if kind in FAULTS else Verdict.MISMATCH
