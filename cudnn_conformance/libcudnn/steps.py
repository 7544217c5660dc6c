"""The operations of a logged graph, with the tensors that join them.

For a graph that it compiles, cuDNN follows the call's own message with a sequel in JSON. Only that
has every constant, and the first message is not whole for the largest graphs.
"""

import json
import re
from itertools import pairwise
from typing import Any, NamedTuple

from .described import Described
from .messages import Message

SEQUEL = "cudnnBackendExecuteGraphVisualize"
JSON = re.compile(r"apiLog: type=json; val=(\{.*\});")
TENSOR = re.compile(r" (\w+)Desc: type=CUDNN_BACKEND_TENSOR_DESCRIPTOR")
OPERATION = re.compile(r"CUDNN_BACKEND_OPERATION_(\w+)_DESCRIPTOR")


class Port(NamedTuple):
    uid: str
    tensor: Described
    is_in_memory: bool
    constant: float | None


class Step(NamedTuple):
    operation: str
    mode: str | None  # of a pointwise one
    ports: dict[str, Port]  # by their names in lower case
    chance: float | None  # that a random one draws a 1

    @property
    def name(self) -> str:
        return self.mode or self.operation


def sequel_in(text: str) -> Any:
    """None unless it is there, and whole."""
    try:
        return json.loads(found[1]) if (found := JSON.search(text)) else None
    except (ValueError, RecursionError):
        return None


def steps_of_a_sequel(sequel: Any) -> list[Step]:
    tensors, steps = {}, []
    for own in sequel["operationGraph"]["tensors"]:
        dtype = own["dataType"].removeprefix("CUDNN_DATA_")
        tensors[own["name"]] = Port(
            own["name"],
            Described(dtype, tuple(own["dim"]), tuple(own["stride"])),
            not (own["isVirtual"] or own["isByValue"]),
            float(own["value"]) if "value" in own else None,
        )
    for node in sequel["operationGraph"]["nodes"]:
        named = ((name, uid) for name, uid in node.items() if isinstance(uid, str))
        ports = {name.removeprefix("mat").lower(): tensors[u] for name, u in named if u in tensors}
        mode = node.get("pointwiseMode", "").removeprefix("CUDNN_POINTWISE_") or None
        operation = OPERATION.sub(r"\1", node["operation"])
        steps.append(Step(operation, mode, ports, node.get("bernoulli_dist_probability")))
    return steps


def steps_of_a_message(message: Message) -> list[Step]:
    nodes = message.nodes
    ends = [*(node.start for node in nodes[1:]), message.end]
    return [
        step_in(Message(n.function, n.log, n.start, end))
        for n, end in zip(nodes, ends, strict=False)
    ]


def step_in(node: Message) -> Step:
    found, ports = [*TENSOR.finditer(node.log, node.start, node.end)], {}
    for match, span in zip(found, pairwise([*(m.start() for m in found), node.end]), strict=True):
        own = Message("", node.log, *span)
        if own.numbers("dimA"):
            is_in_memory = all(own.word(flag) == "false" for flag in ("isVirtual", "isByVal"))
            constant = float(own.value("value")) if own.has(" value: ") else None
            tensor = own.tensor(f"{match[1]}Desc")
            ports[match[1].lower()] = Port(own.value("uid"), tensor, is_in_memory, constant)
    mode = node.word("mode").removeprefix("POINTWISE_") if node.function == "POINTWISE" else None
    chance = float(node.value("bernoulliProbability")) if node.function == "RNG" else None
    return Step(node.function, mode, ports, chance)
