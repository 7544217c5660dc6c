"""Which engines a sweep takes: all, the precompiled ones, or one pinned as `PASS:ID`."""

from difflib import get_close_matches

from ..cases import Case
from ..libcudnn import Engine
from ..ops import OPS

ALL, PRECOMPILED = "all", "precompiled"
MAX_DIGITS = 6
# By an engine's name, the passes that can pin it.
NAMED = {name: passes for op in OPS.values() for name, passes in op.engines.named.items()}
NUMBERED = tuple(dict.fromkeys(name for op in OPS.values() for name in op.engines.numbered))


class ScopeError(ValueError):
    """The message is one line."""


def read_pin(text: str) -> str:
    """As records spell it."""
    before, colon, after = text.partition(":")
    pass_name, name = before.strip().lower(), after.strip().upper().removeprefix("CUDNN_")
    if not (colon and name):
        raise ScopeError(f"{text[:80]!r} is not PASS:ID, as in dgrad:7")
    if name.isdecimal() and len(name) <= MAX_DIGITS:
        name, passes = str(int(name)), NUMBERED
    elif name in NAMED:
        passes = NAMED[name]
    else:
        of_the_pass = (known for known, passes in NAMED.items() if pass_name in passes)
        close = [known for known in of_the_pass if known.endswith(f"_{name}")]
        close += get_close_matches(name, NAMED)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise ScopeError(f"{name[:80]!r} is no engine's number and no algorithm's name{hint}")
    if pass_name not in passes:
        raise ScopeError(f"engine {name} does {' or '.join(passes)}, not {pass_name[:80]!r}")
    return f"{pass_name}:{name}"


def is_pin(scope: str) -> bool:
    return scope not in (ALL, PRECOMPILED)


def concerns(scope: str, case: Case) -> bool:
    engines, (pass_name, _, name) = OPS[case.op].engines, scope.partition(":")
    is_its_own = pass_name in engines.numbered if name.isdecimal() else name in engines.named
    return not is_pin(scope) or (is_its_own and bool(sources(scope, case)))


def includes(scope: str, engine: Engine) -> bool:
    if not is_pin(scope):
        return scope == ALL or engine.is_precompiled
    pass_name, _, name = scope.partition(":")
    return name == str(engine.name) and engine.operation in (pass_name, None)


def sources(scope: str, case: Case) -> list[Engine]:
    return OPS[case.op].engines.sources(case, scope.partition(":")[0] if is_pin(scope) else None)
