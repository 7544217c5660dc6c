"""Which engines a sweep takes: all, the precompiled ones, or one pinned as `PASS:ID`."""

from difflib import get_close_matches
from enum import IntEnum

from ..cases import Case, Conv
from ..libcudnn.constants import (
    BatchNormMode,
    HeuristicMode,
    PoolingMode,
    RnnAlgorithm,
    logged_name,
)
from ..libcudnn.engine import Engine
from ..libcudnn.heuristics import MODES
from ..libcudnn.legacy import DIRECTIONS

ALL, PRECOMPILED = "all", "precompiled"
MAX_DIGITS = 6
# Per kind of named engine: its op, and the passes that it can be pinned by.
KINDS: dict[type[IntEnum], tuple[str, tuple[str, ...]]] = {
    **{algorithms: ("conv", (name,)) for name, (_, algorithms, _) in DIRECTIONS.items()},
    HeuristicMode: ("conv", tuple(DIRECTIONS)),
    PoolingMode: ("pool", ("fwd", "bwd")),
    BatchNormMode: ("bnorm", ("fwd", "bwd")),
    RnnAlgorithm: ("rnn", ("fwd", "bwd", "dgrad", "wgrad")),
}
NAMED = {logged_name(member): about for kind, about in KINDS.items() for member in kind}


class ScopeError(ValueError):
    """The message is one line."""


def read_pin(text: str) -> str:
    """As records spell it."""
    before, colon, after = text.partition(":")
    pass_name, name = before.strip().lower(), after.strip().upper().removeprefix("CUDNN_")
    if not (colon and name):
        raise ScopeError(f"{text[:80]!r} is not PASS:ID, as in dgrad:7")
    if name.isdecimal() and len(name) <= MAX_DIGITS:
        name, passes = str(int(name)), tuple(DIRECTIONS)
    elif name in NAMED:
        passes = NAMED[name][1]
    else:
        close = [
            known for known in NAMED if known.endswith(f"_{name}") and pass_name in NAMED[known][1]
        ]
        hint = "".join(
            f"; did you mean {c}?" for c in (close or get_close_matches(name, NAMED))[:1]
        )
        raise ScopeError(f"{name[:80]!r} is no engine's number and no algorithm's name{hint}")
    if pass_name not in passes:
        raise ScopeError(f"engine {name} does {' or '.join(passes)}, not {pass_name[:80]!r}")
    return f"{pass_name}:{name}"


def is_pin(scope: str) -> bool:
    return scope not in (ALL, PRECOMPILED)


def concerns(scope: str, case: Case) -> bool:
    op, _ = NAMED.get(scope.partition(":")[2], ("conv", ()))
    return not is_pin(scope) or op == ("conv" if isinstance(case, Conv) else case.op)


def includes(scope: str, engine: Engine) -> bool:
    if not is_pin(scope):
        return scope == ALL or engine.is_precompiled
    pass_name, _, name = scope.partition(":")
    return name == str(engine.name) and engine.operation in (pass_name, None)


def sources(scope: str, case: Case) -> list[Engine]:
    """Whom to ask for engines: for each pass of a convolution, each mode and the legacy calls."""
    if not isinstance(case, Conv):
        return [Engine(case.op)]
    operations = [scope.partition(":")[0]] if is_pin(scope) else case.operations.values()
    return [Engine(name, operation) for operation in operations for name in (*MODES, "legacy")]
