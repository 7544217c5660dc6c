"""What the backends share in running an attention."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..cases import Tensors
from ..ops.attention.case import Attention
from ..ops.attention.dropout import recovered
from .common import Repeatable, Unsupported, rearranged

MOST_HELD_LOGITS = 2**28


def with_its_dropout_mask(
    case: Attention, inputs: Tensors, start: Callable[[Tensors], Repeatable]
) -> Repeatable:
    """`start` must draw the same mask each time."""
    if not case.dropout:
        return start(inputs)
    keep = cache(partial(recovered, case, inputs, lambda probe: next(start(probe))()["y"]))
    return rearranged(start(inputs), lambda results: results | keep())


def is_plain_causal(case: Attention) -> bool:
    """Whether the flag says it that frameworks have, which aligns the first query and key."""
    return case.causal or (case.causalend and case.q == case.kv)


def in_range(case: Attention, upload: Callable[[Any], Any], keys: Any) -> Any:
    """A mask of the keys that the case's words allow. `keys` counts them, on the device."""
    first, end = map(upload, case.key_range)
    return (first <= keys) & (keys < end)


def check_logits_fit(case: Attention, who: str) -> None:
    if case.logits > MOST_HELD_LOGITS:
        raise Unsupported(
            f"{who} holds all {case.logits:,} logits; the limit is {MOST_HELD_LOGITS:,}"
        )
