"""Scaled dot-product attention."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor

from ....cases import CaseError
from ....numerics import Allowance
from ....ops.attention.case import USUAL, Attention
from ....ops.attention.given import error_terms, given_bound
from ....ops.given import HEADROOM, overflows_at
from ..kernels import Arguments, Kernel, Named, Piece, Reading, by_place, parts, present, type_of


def bias_of(call: Arguments) -> Tensor | None:
    """With one sample or one head where those are all the same. By now, a mask is floats."""
    bias = call.attn_bias if hasattr(call, "attn_bias") else call.attn_mask
    if bias is None:
        return None
    bias = bias.expand(*call.query.shape[:3], call.key.shape[2])
    return bias[tuple(slice(None if bias.stride(axis) else 1) for axis in (0, 1))]


def read(call: Arguments) -> Reading:
    q, k, v, bias = call.query, call.key, call.value, bias_of(call)
    if call.scale is not None and call.scale <= 0:
        raise CaseError("no id has a scale that is not positive")
    case = Attention(
        n=len(q),
        heads=q.shape[1],
        kvheads=k.shape[1],
        q=q.shape[2],
        kv=k.shape[2],
        d=q.shape[3],
        dv=v.shape[3],
        causal=call.is_causal,
        bias=() if bias is None else tuple(bias.shape[:2]),
        scale=float(USUAL if call.scale is None else call.scale),
        dropout=float(call.dropout_p),
        dtype=type_of(q),
        layout="bshd" if q.stride(1) < q.stride(2) else "bhsd",
    )
    inputs = present(q=q, k=k, v=v, bias=bias, dy=getattr(call, "grad_out", None))
    results = by_place("dq", "dk", "dv") if "dy" in inputs else by_place("y")
    is_random = bool(case.dropout)
    return Reading(case, inputs, results, recompute, is_random, not is_random, masks=["bias"])


def recompute(
    case: Attention, inputs: Named, names: Collection[str], allowance: Allowance
) -> Iterator[Piece]:
    """Without dropout. Axes are (sample, head of keys, head in its group, position, channel)."""
    of_a_row = case.group * max(case.kv, case.d, case.dv)
    of_a_head = max(case.q * of_a_row, case.kv * max(case.d, case.dv))
    blocks = product(parts(case.n, case.kvheads * of_a_head), parts(case.kvheads, of_a_head))
    steepest = overflows_at(case, "dq") * HEADROOM / 2
    for samples, shared in blocks:
        heads = slice(shared.start * case.group, shared.stop * case.group)
        K, V = (inputs[name][samples, shared, None].double() for name in "kv")
        sums: Any = dict.fromkeys(("dk", "dv", "of dk", "of dv"), 0)
        is_steep = K.new_zeros((), dtype=torch.bool)  # the logits' gradient is held in the type too
        for rows in parts(case.q, of_a_row):
            right, terms, dS = block_of(case, inputs, (samples, heads, rows), K, V)
            is_steep = is_steep | (max(1, case.factor) * dS.abs().max() >= steepest)
            for name in {"y", "dq"} & {*names}:
                bound = given_bound(case, right[name], terms[name]).flatten(1, 2)
                yield Piece(
                    name, (samples, heads, rows), right[name].flatten(1, 2), bound, is_steep
                )
            for name in ("dk", "dv"):
                sums[name] += right[name].sum(2)
                sums[f"of {name}"] += terms[name].sum(2)
        for name in {"dk", "dv"} & {*names}:
            bound = given_bound(case, sums[name], sums[f"of {name}"])
            yield Piece(name, (samples, shared), sums[name], bound, is_steep)


def block_of(
    case: Attention, inputs: Named, place: tuple[slice, slice, slice], K: Tensor, V: Tensor
) -> tuple[Named, Named, Tensor]:
    def rows_of(name: str) -> Tensor:
        whole = inputs[name].expand(case.n, case.heads, -1, -1)
        return whole[place].unflatten(1, (-1, case.group)).double()

    Q = rows_of("q")
    logits = case.factor * Q @ K.mT
    if case.bias:
        logits += rows_of("bias")
    if case.causal:
        is_later = torch.ones(logits.shape[-2:], dtype=torch.bool, device=Q.device)
        logits.masked_fill_(is_later.triu(1 + place[2].start), -torch.inf)
    top = logits.amax(-1, keepdim=True).nan_to_num(neginf=0)
    P = (logits - top).exp()
    P /= P.sum(-1, keepdim=True).clamp(min=1)  # only an empty row has less
    Y = P @ V
    dY = rows_of("dy") if "dy" in inputs else torch.zeros_like(Y)
    dS = P * (dY @ V.mT - (dY * Y).sum(-1, keepdim=True))
    right = {"y": Y, "dq": case.factor * dS @ K, "dk": case.factor * dS.mT @ Q, "dv": P.mT @ dY}
    return right, error_terms(case, top, Q=Q, K=K, V=V, dY=dY, Y=Y, P=P, dS=dS), dS


BATCHED = ("query", "key", "value", "grad_out", "out", "logsumexp", "attn_bias", "attn_mask")
OPERATORS = {
    "CUDA": "_scaled_dot_product_cudnn_attention",
    "CPU": "_scaled_dot_product_flash_attention_for_cpu",
}
KERNELS = [
    Kernel(device, operator + ending, read, checked, BATCHED)
    for device, operator in OPERATORS.items()
    for ending, checked in (("", (0,)), ("_backward", (0, 1, 2)))
]
