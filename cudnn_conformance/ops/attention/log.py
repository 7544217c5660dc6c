"""Attention in cuDNN's log: one fused operation, or a graph of dozens that cuDNN recognises."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...libcudnn import Call, Described, Message
from ...libcudnn.described import LOGGED_TYPES
from ...libcudnn.messages import CutOff
from ...libcudnn.steps import Step, sequel_in, steps_of_a_message, steps_of_a_sequel
from ..reading import Inexpressible, Work, type_of, valid, when
from .case import Attention

PORTS = {"q", "k", "v", "o", "stats", "scale", "seqlenq", "seqlenkv", "do", "dq", "dk", "dv"}
STEPS = {
    *("MATMUL", "RESHAPE", "REDUCTION", "RNG", "MUL", "ADD", "SUB", "DIV", "EXP", "LOG"),
    *("IDENTITY", "GEN_INDEX", "CMP_GE", "CMP_GT", "CMP_LT", "LOGICAL_AND", "BINARY_SELECT"),
}
MOST_STEPS = 200


def pass_of(operations: Sequence[str]) -> str | None:
    products = operations.count("MATMUL")
    if "SDPA_BWD" in operations or products > 3:
        return "bwd"
    return "fwd" if "SDPA_FWD" in operations or products == 2 else None


def recognised(call: Call) -> Call | None:
    if not (name := pass_of(call.graph)):
        return None
    first = call.tensors[:1]  # the graph may begin with dropout's mask, which is not in memory
    dtype = LOGGED_TYPES.get(first[0].dtype) if first else None
    return replace(call, operation=name, dtype=dtype, layout=evident_layout(*first))


def evident_layout(*tensors: Described) -> str | None:
    """With one head or one position, a tensor lies the same either way, and the next decides."""
    for _, shape, strides in tensors:
        if len(shape) == len(strides) == 4 and strides[3] == 1 and min(shape[1:3]) > 1:
            return "bshd" if strides[1] < strides[2] else "bhsd"
    return None


def attentions_in(message: Message) -> list[Work]:
    if sequel := sequel_in(message.text):
        steps = steps_of_a_sequel(sequel)
    elif len(nodes := message.nodes) <= MOST_STEPS and pass_of([n.function for n in nodes]):
        if not message.has("engine_id"):
            raise CutOff  # a mask or a scale may be among what is missing
        steps = steps_of_a_message(message)
    else:
        return []
    if not (name := pass_of([step.operation for step in steps])):
        return []
    if steps[0].name.startswith("SDPA"):
        if len(steps) > 1:
            raise Inexpressible("fused attention with a graph of its own for the logits")
        return [fused_work(steps[0], name)]
    if all(step.name != "EXP" for step in steps):
        return []
    if odd := {step.name.lower().replace("_", " ") for step in steps if step.name not in STEPS}:
        raise Inexpressible(f"attention with {', '.join(sorted(odd))}")
    return [composite_work(steps, name)]


def fused_work(step: Step, pass_name: str) -> Work:
    if odd := sorted(step.ports.keys() - PORTS):
        is_paged = any(port.startswith("page") for port in odd)
        raise Inexpressible("paged attention" if is_paged else f"attention with {', '.join(odd)}")
    q, k, v = (step.ports[name].tensor for name in "qkv")
    scale = step.ports["scale"].constant if "scale" in step.ports else 1.0
    return attention_work(q, k, v, pass_name, ragged="seqlenkv" in step.ports, scale=scale)


def composite_work(steps: list[Step], pass_name: str) -> Work:
    """Follows the logits from the softmax back to the product that makes them."""
    words: dict[str, Any] = {"scale": 1.0}
    bias, by_name = None, {step.name: step for step in steps}
    *between, product = makers(steps, by_name["EXP"], "MATMUL")
    for step in between:
        if step.name == "MUL":
            words["scale"] = step.ports["b"].constant
        elif step.name == "ADD":
            if bias or not step.ports["b"].is_in_memory:
                raise Inexpressible("attention with a bias that its graph computes, such as ALiBi")
            bias = step.ports["b"].tensor
    others = [step.ports for step in steps if step.name == "MATMUL" and step is not product]
    if pass_name == "fwd":
        v = others[0]["b"].tensor
    else:  # only dy · vᵀ has its left side in memory too
        (v,) = (swapped(ports["b"].tensor) for ports in others if ports["a"].is_in_memory)
    q, k = product.ports["a"].tensor, swapped(product.ports["b"].tensor)
    words |= masking(steps, k.shape[2] - q.shape[2])
    if "RNG" in by_name:
        words["dropout"] = 1 - (by_name["RNG"].chance or 0)
    return attention_work(q, k, v, pass_name, bias, **words)


def makers(steps: list[Step], step: Step, last: str) -> list[Step]:
    """The step that makes this one's first operand, the one that makes that one's, and so on."""
    by_result = {own.ports[p].uid: own for own in steps for p in ("y", "c") if p in own.ports}
    chain = [step]
    while chain[-1].name != last:
        chain.append(by_result.pop(chain[-1].ports["x"].uid))
    return chain[1:]


def masking(steps: list[Step], more_keys: int) -> dict[str, Any]:
    """Each comparison has an index on its left, to which lengths and bounds may have been added."""
    comparisons = (step for step in steps if step.name in ("CMP_GE", "CMP_GT"))
    moves = {step.name: makers(steps, step, "GEN_INDEX")[:-1] for step in comparisons}
    words: dict[str, Any] = {"ragged": any(step.name == "CMP_LT" for step in steps)}
    if moves:
        right = [step.name for step in moves["CMP_GE"]] if "CMP_GE" in moves else None
        if right not in ([], ["SUB", "ADD"]):
            raise Inexpressible("attention with a window that reaches later keys")
        words["causalend" if right else "causal"] = True
    if left := moves.get("CMP_GT"):
        if (bound := left[-1].ports["b"].constant) is None:
            raise Inexpressible("attention with a window of a size that the log does not show")
        # Without lengths of their own, the samples' difference of lengths is part of the bound.
        words["window"] = int(bound) + more_keys * ("causalend" in words and len(left) == 1)
    return words


def swapped(tensor: Described) -> Described:
    dtype, (*outer, rows, columns), (*steps, down, across) = tensor
    return Described(dtype, (*outer, columns, rows), (*steps, across, down))


def attention_work(
    q: Described,
    k: Described,
    v: Described,
    pass_name: str,
    bias: Described | None = None,
    **words: Any,
) -> Work:
    """A scale of None is one that the text does not show."""
    dtype = type_of("attention", q.dtype, k.dtype, v.dtype)
    (n, heads, queries, d), (samples, kvheads, keys, width) = q.shape, k.shape
    if (samples, width, *v.shape[:3]) != (n, d, n, kvheads, keys):
        raise Inexpressible(f"attention of {[*q.shape]} to {[*k.shape]} and {[*v.shape]}")
    remarks = {
        "a scale that the text does not show": words.get("scale") is None,
        "lengths that the text does not show": bool(words.get("ragged")),
        "gaps in a tensor": any(tensor.has_gaps for tensor in (q, k, v)),
        "layouts that differ": len({evident_layout(t) for t in (q, k, v)} - {None}) > 1,
        "a bias that may be a mask": bias is not None,
        "a bias of another type": bias is not None and bias.dtype != q.dtype,
    }
    # To the six digits that the log has, so that both passes of a layer give one id.
    given = ((name, x) for name, x in words.items() if x is not None)
    fields = {name: float(f"{x:.6g}") if isinstance(x, float) else x for name, x in given}
    fields |= {"n": n, "heads": heads, "kvheads": kvheads, "q": queries, "kv": keys, "d": d}
    fields |= {"dv": v.shape[3], "bias": bias.shape[:2] if bias else ()}
    case = valid(Attention, **fields, dtype=dtype, layout=evident_layout(q, k, v) or "bhsd")
    return Work(case, pass_name, when(**remarks))
