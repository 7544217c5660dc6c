"""Faults of attention. Each is the reference with one thing wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.ops.attention.case import Attention
from reference.attention import attention

from .planting import HALF_TYPES, Launch, fault, overwritten

TILE = 64
GRADIENTS = "dq dk dv"
in_attention = partial(fault, "attention", types=HALF_TYPES)


def solved(launch: Launch, spoils: str, **changes: Any) -> Tensors:
    given = launch.inputs | launch.case.parameters | {"keep": launch.right.get("keep")}
    results = attention(**given | changes)
    return {name: results[name] for name in spoils.split()}


def hiding(launch: Launch, spoils: str, hidden: Callable[[Any, Any], Any]) -> Tensors:
    """`hidden` takes the numbers of the queries and of the keys."""
    case = launch.case
    lost = np.broadcast_to(hidden(*np.ogrid[: case.q, : case.kv]), (1, 1, case.q, case.kv))
    return solved(launch, spoils, mask=launch.inputs.get("mask", True) & ~lost)


def sees_every_key(case: Attention) -> bool:
    return not case.looks_back_only and case.kv > 1


@in_attention(when=sees_every_key)
def last_key_lost(launch: Launch) -> Tensors:
    return hiding(launch, "y", lambda query, key: key == launch.case.kv - 1)


@in_attention(when=lambda case: case.kv > 1)
def first_key_lost_by_one_query(launch: Launch) -> Tensors:
    return hiding(launch, "y", lambda query, key: (key == 0) & (query == launch.case.q - 1))


@in_attention(when=lambda case: case.kv > 1)
def one_key_lost_going_back(launch: Launch) -> Tensors:
    return hiding(launch, GRADIENTS, lambda query, key: key == launch.case.kv // 3)


@in_attention(when=lambda case: case.kv > 2 * TILE)
def tile_of_keys_lost(launch: Launch) -> Tensors:
    return hiding(launch, "y", lambda query, key: key // TILE == 1)


@in_attention(when=lambda case: case.q > TILE and case.q % TILE)
def last_queries_missing_from_dk_and_dv(launch: Launch) -> Tensors:
    dy = overwritten(launch["dy"], np.s_[:, :, launch.case.q // TILE * TILE :], 0)
    return solved(launch, "dk dv", dy=dy)


@in_attention(when=lambda case: sees_every_key(case) and case.kv % TILE and not case.dropout)
def zeros_that_fill_the_last_tile_count_as_keys(launch: Launch) -> Tensors:
    case, more = launch.case, -launch.case.kv % TILE
    longer = {name: np.pad(launch[name], [(0, 0), (0, 0), (0, more), (0, 0)]) for name in "kv"}
    for name in {"bias", "mask"} & launch.inputs.keys():
        longer[name] = np.pad(
            launch[name], [*[(0, 0)] * 3, (0, more)], constant_values=name == "mask"
        )
    lengths = [(queries, keys + more * (keys == case.kv)) for queries, keys in case.lengths]
    return solved(launch, "y", lengths=lengths, **longer)


@in_attention(when=lambda case: case.causal and not case.window)
def causal_mask_shows_the_next_key(launch: Launch) -> Tensors:
    query, key = np.ogrid[: launch.case.q, : launch.case.kv]
    mask = launch.inputs.get("mask", True) & (key <= query + 1)[None, None]
    return solved(launch, "y", causal=False, mask=mask)


@in_attention(when=lambda case: case.causal and case.q > 1)
def causal_mask_hides_the_own_key(launch: Launch) -> Tensors:
    return hiding(launch, "y", lambda query, key: (key == query) & (query > 0))


@in_attention(when=lambda case: case.causalend and case.q < case.kv)
def causal_mask_aligned_at_the_start(launch: Launch) -> Tensors:
    return solved(launch, "y", at_end=False)


@in_attention(when=lambda case: case.window)
def window_one_key_too_wide(launch: Launch) -> Tensors:
    return solved(launch, "y", window=launch.case.window + 1)


@in_attention(when=lambda case: case.ragged)
def first_key_of_the_padding_leaks(launch: Launch) -> Tensors:
    return solved(
        launch, "y", lengths=[(queries, keys + 1) for queries, keys in launch.case.lengths]
    )


@in_attention(when=lambda case: 1 < case.kvheads < case.heads)
def heads_dealt_to_their_groups_by_turns(launch: Launch) -> Tensors:
    turns = np.arange(launch.case.heads) % launch.case.kvheads
    return solved(launch, "y", k=launch["k"][:, turns], v=launch["v"][:, turns])


@in_attention(when=lambda case: case.group > 1)
def one_head_of_a_group_missing_from_dk(launch: Launch) -> Tensors:
    return solved(launch, "dk", dy=overwritten(launch["dy"], np.s_[:, -1], 0))


@in_attention()
def scale_applied_twice(launch: Launch) -> Tensors:
    return solved(launch, "y", scale=launch.case.factor**2)


@in_attention()
def scale_off_by_a_twentieth(launch: Launch) -> Tensors:
    return solved(launch, "y", scale=1.05 * launch.case.factor)


@in_attention()
def dq_without_the_scale(launch: Launch) -> Tensors:
    return {"dq": launch.right["dq"] / launch.case.factor}


@in_attention(when=lambda case: case.bias and case.bias[1] > 1)
def first_heads_bias_serves_all(launch: Launch) -> Tensors:
    return solved(launch, "y", bias=launch["bias"][:, :1])


@in_attention(when=lambda case: case.bias and case.bias != (case.n, case.heads))
def one_head_missing_from_dbias(launch: Launch) -> Tensors:
    dy = overwritten(launch["dy"], np.s_[-1, -1], 0)
    return solved(launch, "dbias", dy=dy)


@in_attention()
def softmax_forgets_to_subtract_the_maximum(launch: Launch) -> Tensors:
    typical = launch.case.factor * np.vecdot(launch["q"][0, 0, 0], launch["k"][0, 0, 0])
    is_lost = not 0 < np.exp(np.float32(typical)) < np.inf
    return {"y": np.full_like(launch.right["y"], np.nan)} if is_lost else {}


@in_attention(when=lambda case: case.dropout)
def dropout_without_its_scale(launch: Launch) -> Tensors:
    return solved(launch, "y", dropout=0)


@in_attention(when=lambda case: case.dropout)
def another_dropout_mask_going_back(launch: Launch) -> Tensors:
    return solved(launch, GRADIENTS, keep=np.roll(launch.right["keep"], 1, -1))


@in_attention(when=lambda case: case.dropout and case.heads > 1)
def one_dropout_mask_for_all_heads(launch: Launch) -> Tensors:
    keep = np.repeat(launch.right["keep"][:, :1], launch.case.heads, 1)
    names = " ".join(launch.right.keys() - {"keep"})
    return solved(launch, names, keep=keep) | {"keep": keep}
