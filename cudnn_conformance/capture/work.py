"""What case a message of cuDNN's log stands for."""

from functools import lru_cache

from ..libcudnn.messages import CutOff, Message
from ..ops import OPS
from ..ops.reading import Inexpressible, Work

REMEMBERED_LENGTH = 2**17


def works_in(message: Message, sequel: str = "") -> list[Work]:
    """Raises `Inexpressible` or `CutOff`. The sequel describes the same graph once more."""
    text = message.text.partition(" variantPack: ")[0] + sequel  # the pack has only addresses
    return (remembered if len(text) < REMEMBERED_LENGTH else read)(message.function, text)


def read(function: str, text: str) -> list[Work]:
    message = Message(function, text, 0, len(text))
    try:
        works = [work for op in OPS.values() for work in op.log.works_in(message)]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CutOff from None
    if works:
        return works
    if "Backend" not in function:
        raise Inexpressible(function)
    nodes = [node.function for node in message.nodes]
    raise Inexpressible(graph_name(nodes)) if nodes else CutOff


remembered = lru_cache(maxsize=2**9)(read)  # a training logs the same messages at every step


def graph_name(operations: list[str]) -> str:
    return "a graph of " + ", ".join(dict.fromkeys(n.lower().replace("_", " ") for n in operations))
