"""What Get and Find choose for each pass of a convolution, and how long each choice takes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ...libcudnn.constants import HeuristicMode
from ...libcudnn.status import unless_not_supported
from ...numerics import Fill, Kind
from ...ops import make_inputs
from ...ops.conv.case import Conv
from ..common import CACHED_CASES
from ..direct import USUAL_MEMORY, Choice, Offence, Trespass
from .conv import Operands
from .library import math_type
from .plans import offer_for

LEGACY_WORKSPACE = 2**28


@lru_cache(maxsize=CACHED_CASES)
def choices(case: Conv) -> list[Choice]:
    """Kept, as frameworks keep theirs while other shapes come and go."""
    operands = Operands(case, make_inputs(case, Fill.REAL, 0), USUAL_MEMORY)
    return [choice for name in case.passes for choice in choices_for(operands, name)]


def choices_for(operands: Operands, name: str) -> Iterator[Choice]:
    case = operands.case
    offer = offer_for(case, case.operations[name], USUAL_MEMORY)
    arena, _, addresses = operands.prepared(name, offer)
    first, (fastest, times) = offer.first(), offer.fastest(addresses, HeuristicMode)
    yield Choice("graph", "get", first, times.get(first) or offer.seconds(first, addresses))
    yield Choice("graph", "find", fastest, times[fastest])
    if case.uneven_padding or case.is_fused:
        return

    legacy = {}
    with unless_not_supported():
        workspace = arena.workspace(LEGACY_WORKSPACE, "FindEx's workspace")
        math, room = math_type(case), workspace.size
        get = offer.legacy.get(math, room)
        legacy = {"get": get, "find": offer.legacy.find(math, addresses, workspace.address, room)}
    arena.fetch()()
    for method, engine in legacy.items():
        if (needed := engine.promised_workspace or 0) > LEGACY_WORKSPACE:
            text = f"FindEx chose {engine.name}, which needs {needed:,} bytes"
            raise Trespass([Offence(Kind.BROKEN_PROMISE, None, text)], {})
        # Timed with all that it needs. Whether the promise was enough shows when it is judged.
        roomy = replace(engine, promised_workspace=None)
        yield Choice("legacy", method, engine, offer.seconds(roomy, addresses))
