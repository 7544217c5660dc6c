"""What cuDNN's log shows fused into a convolution. What no word of an id says is remarked."""

from dataclasses import replace
from typing import Any

from ...libcudnn import Message
from ...libcudnn.steps import steps_of_a_message
from ..reading import Work, when


def fused_by_the_call(work: Work, call: Message) -> Work:
    scale, residual = float(call.value("alpha1")), float(call.value("alpha2"))
    activation = call.after("activationDesc").word("mode").removeprefix("ACTIVATION_")
    words = {"bias": True, "residual": residual != 0, "relu": activation == "RELU"}
    is_more = scale != 1 or residual not in (0, 1) or activation not in ("RELU", "IDENTITY")
    return fused(work, words, is_more)


def fused_by_the_graph(work: Work, message: Message) -> Work:
    (first, *nodes), (convolution, *steps) = message.nodes, steps_of_a_message(message)
    if work.pass_name != "fwd" or convolution.mode:
        return fused(work, {}, is_more=True)
    words: dict[str, bool] = {}
    is_more, shape = float(first.value("alpha")) != 1, convolution.ports["y"].tensor.shape
    per_channel = (1, shape[1], *[1] * len(shape[2:]))
    for node, step in zip(nodes, steps, strict=True):
        word = "relu" if step.mode == "RELU_FWD" and is_plain_relu(node) else None
        if step.mode == "ADD" and step.ports["b"].is_in_memory:
            if not (scale := float(node.value("alpha2"))):
                continue  # PyTorch always passes a residual
            is_more |= scale != 1 or float(node.value("alpha1")) != 1
            kinds = {"bias": per_channel, "residual": shape}
            fitting = (name for name, own in kinds.items() if own == step.ports["b"].tensor.shape)
            word = next((name for name in fitting if name not in words), None)
        if word is None or "relu" in words:
            return fused(work, words, is_more=True)
        words[word] = True
    return fused(work, words, is_more)


def is_plain_relu(node: Message) -> bool:
    """cuDNN's may also leak, or stop at a limit."""
    lowest, slope, highest = (
        float(node.value(f"Relu{name}")) for name in ("LowerClip", "LowerClipSlope", "UpperClip")
    )
    return lowest == slope == 0 and highest > 1e38


def fused(work: Work, words: dict[str, Any], is_more: bool) -> Work:
    case = replace(work.case, **words)
    return work._replace(case=case, remarks=(*when(**{"further fusion": is_more}), *work.remarks))
