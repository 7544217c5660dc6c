"""Attention in cuDNN's log: one fused operation, or a graph of dozens that cuDNN recognises."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...libcudnn import Call, Described, Message
from ...libcudnn.described import LOGGED_TYPES
from ...libcudnn.messages import CutOff
from ..reading import Inexpressible, Work, type_of, valid, when
from .case import Attention

TENSOR = re.compile(r" (\w+)Desc: type=CUDNN_BACKEND_TENSOR_DESCRIPTOR")
# Only the graph's second description has the scale of the fused operation.
VALUE_IN_JSON = r'\{{"name":"{}",[^{{}}]*"value":([\d.e+-]+)'
PORTS = {"q", "k", "v", "o", "stats", "scale", "seqLenQ", "seqLenKV", "do", "dq", "dk", "dv"}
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


class Step:
    """One operation of a graph, with its tensors by their ports."""

    def __init__(self, node: Message, end: int) -> None:
        self.text = text = Message(node.function, node.log, node.start, end)
        self.name = node.function
        if self.name == "POINTWISE":
            self.name = text.word("mode").removeprefix("POINTWISE_")
        found = [*TENSOR.finditer(node.log, node.start, end)]
        spans = zip(found, pairwise([*(match.start() for match in found), end]), strict=True)
        ports = {match[1]: Message("", node.log, *span) for match, span in spans}
        self.ports = {name: own for name, own in ports.items() if own.numbers("dimA")}

    def uid(self, port: str) -> str | None:
        return self.ports[port].value("uid") if port in self.ports else None

    def tensor(self, port: str) -> Described:
        return self.ports[port].tensor(f"{port}Desc")

    def is_real(self, port: str) -> bool:
        flags = ("isVirtual", "isByVal")
        return port in self.ports and all(self.ports[port].word(flag) == "false" for flag in flags)

    def constant(self, port: str) -> float | None:
        has_one = port in self.ports and self.ports[port].has(" value: ")
        return float(self.ports[port].value("value")) if has_one else None


def attentions_in(message: Message) -> list[Work]:
    nodes = message.nodes
    if len(nodes) > MOST_STEPS or not (name := pass_of([node.function for node in nodes])):
        return []
    if nodes[0].function.startswith("SDPA"):
        if len(nodes) > 1:
            raise Inexpressible("fused attention with a graph of its own for the logits")
        return [fused_work(Step(nodes[0], message.end), name)]
    ends = [*(node.start for node in nodes[1:]), message.end]
    steps = [*map(Step, nodes, ends)]
    if all(step.name != "EXP" for step in steps):
        return []
    if odd := {step.name.lower().replace("_", " ") for step in steps if step.name not in STEPS}:
        raise Inexpressible(f"attention with {', '.join(sorted(odd))}")
    try:
        return [composite_work(steps, name)]
    except StopIteration:
        raise CutOff from None


def fused_work(step: Step, pass_name: str) -> Work:
    if odd := sorted(step.ports.keys() - PORTS):
        is_paged = any(port.startswith("page") for port in odd)
        raise Inexpressible("paged attention" if is_paged else f"attention with {', '.join(odd)}")
    words: dict[str, Any] = {"ragged": "seqLenKV" in step.ports, "scale": 1.0}
    if "scale" in step.ports:
        value = re.search(VALUE_IN_JSON.format(step.uid("scale")), step.text.text)
        words["scale"] = float(value[1]) if value else None
    q, k, v = map(step.tensor, "qkv")
    return attention_work(q, k, v, pass_name, **words)


def composite_work(steps: list[Step], pass_name: str) -> Work:
    """Follows the logits from the softmax back to the product that makes them."""
    makers = {step.uid("y") or step.uid("c") or step.uid("output"): step for step in steps}
    words: dict[str, Any] = {"scale": 1.0}
    step, bias = next(step for step in steps if step.name == "EXP"), None
    for _ in steps:
        step = makers[step.uid("x")]
        if step.name == "MATMUL":
            break
        if step.name == "MUL":
            words["scale"] = step.constant("b")
        elif step.name == "ADD":
            if bias or not step.is_real("b"):
                raise Inexpressible("attention with a bias that its graph computes, such as ALiBi")
            bias = step.tensor("b")
    products = [other for other in steps if other.name == "MATMUL" and other is not step]
    if pass_name == "fwd":
        v = products[0].tensor("b")
    else:
        v = swapped(next(own for own in products if own.is_real("a")).tensor("b"))
    q, k = step.tensor("a"), swapped(step.tensor("b"))
    words |= masking(steps, makers, k.shape[2] - q.shape[2])
    if rng := next((step for step in steps if step.name == "RNG"), None):
        words["dropout"] = 1 - float(rng.text.value("bernoulliProbability"))
    return attention_work(q, k, v, pass_name, bias, **words)


def masking(steps: list[Step], makers: dict[str | None, Step], more_keys: int) -> dict[str, Any]:
    """Each comparison has an index on its left, to which lengths and bounds may have been added."""
    words: dict[str, Any] = {"ragged": any(step.name == "CMP_LT" for step in steps)}
    added: dict[str, list[Step]] = {}
    for step in (step for step in steps if step.name in ("CMP_GE", "CMP_GT")):
        chain = added[step.name] = [step]
        while chain[-1].name != "GEN_INDEX" and len(chain) <= len(steps):
            chain.append(makers[chain[-1].uid("x")])
    if "CMP_GE" in added:
        moves = [step.name for step in added["CMP_GE"][1:-1]]
        if moves not in ([], ["SUB", "ADD"]):
            raise Inexpressible("attention with a window that reaches later keys")
        words["causalend" if moves else "causal"] = True
    if "CMP_GT" in added:
        if "CMP_GE" not in added:
            raise Inexpressible("attention with a window that reaches later keys")
        has_lengths = len(added["CMP_GT"]) > 3  # or else their difference is part of the bound
        bound = added["CMP_GT"][-2].constant("b")
        if bound is None:
            raise Inexpressible("attention with a window of a size that the log does not show")
        words["window"] = int(bound) + more_keys * ("causalend" in words and not has_lengths)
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
