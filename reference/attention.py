"""Scaled dot-product attention: softmax(scale · Q·Kᵀ + bias) · V, and its gradients.

Tensors are (sample, head, position, channel). It solves a block of one head's queries at a time,
of `BLOCK` logits or as many as the head's keys have elements.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

BLOCK = 2**18


def attention(
    q: Array,
    k: Array,
    v: Array,
    dy: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    keep: Array | None = None,
    *,
    scale: float,
    causal: bool = False,
    at_end: bool = False,
    window: int = 0,
    lengths: Sequence[tuple[int, int]] | None = None,
    dropout: float = 0.0,
    solved: Array | None = None,
    watch: Callable[..., None] = lambda *place, **terms: None,
) -> dict[str, Array]:
    """A query that sees no key gives zeros, and so does one that is not `solved`.

    `lengths` has each sample's queries and keys; the rest is padding. `keep` says which weights
    survive dropout. `watch` is shown the terms of each block.
    """
    (n, heads, queries, d), (_, kv_heads, keys, _) = q.shape, k.shape
    y, dq, dk, dv = (np.zeros(tensor.shape) for tensor in (dy, q, k, v))
    dbias = np.zeros(() if bias is None else bias.shape)
    block = max(BLOCK // keys, d)
    for sample, head in np.ndindex(n, heads):
        own, shared = (sample, head), (sample, head // (heads // kv_heads))
        K, V = k[shared].astype(float), v[shared].astype(float)
        q_length, kv_length = lengths[sample] if lengths else (queries, keys)
        wanted = np.arange(queries) if solved is None else np.flatnonzero(solved[own])
        for rows in np.split(wanted, range(block, len(wanted), block)):
            Q, dY = q[own][rows].astype(float), dy[own][rows].astype(float)
            sees = visible(rows, keys, q_length, kv_length, causal, at_end, window)
            if mask is not None:
                sees &= of_head(mask, own)[rows].astype(bool)
            logits = scale * Q @ K.T
            if bias is not None:
                logits += of_head(bias, own)[rows]
            P = softmax(logits, sees)
            gain = 1.0 if keep is None else keep[own][rows] / (1 - dropout)
            weights = P * gain
            Y = weights @ V

            dS = P * (gain * (dY @ V.T) - np.vecdot(dY, Y)[:, None])
            dK, dV = scale * dS.T @ Q, weights.T @ dY
            y[own][rows], dq[own][rows] = Y, scale * dS @ K
            dk[shared] += dK
            dv[shared] += dV
            if bias is not None:
                of_head(dbias, own)[rows] += dS
            terms = {"Q": Q, "K": K, "V": V, "dY": dY, "Y": Y, "dS": dS, "dK": dK, "dV": dV}
            watch(own, shared, rows, logits=logits, sees=sees, P=P, gain=gain, **terms)
    return {"y": y, "dq": dq, "dk": dk, "dv": dv} | ({} if bias is None else {"dbias": dbias})


def visible(
    rows: Array, keys: int, q_length: int, kv_length: int, causal: bool, at_end: bool, window: int
) -> Array:
    """Whether each of these queries sees each key. `at_end` aligns the last query and key."""
    query, key = rows[:, None], np.arange(keys)
    position = query + (kv_length - q_length if at_end else 0)
    sees = (query < q_length) & (key < kv_length)
    if causal or window:
        sees &= key <= position
    if window:
        sees &= key > position - window
    return sees


def softmax(logits: Array, sees: Array) -> Array:
    top = logits.max(1, keepdims=True, where=sees, initial=-1e300)
    weights = np.exp(logits - top, where=sees, out=np.zeros_like(logits))
    weights /= np.maximum(weights.sum(1, keepdims=True), 1)  # only an empty row has less
    return weights


def of_head(tensor: Array, own: tuple[int, int]) -> Array:
    """An axis of one sample or one head serves them all."""
    return tensor[own[0] % tensor.shape[0], own[1] % tensor.shape[1]]
