"""The shapes in the errors that PyTorch, XLA and TensorFlow print."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, Rnn
from ..cases.base import Shape
from .shapes import Described, Inexpressible, convolution, evenly, valid, with_tf32

REACH = 2**13  # no error is longer
LOOK_BACK = 2**18  # for the lines on which XLA defines operands
TORCH_TYPES = {"float": "FLOAT", "double": "DOUBLE", "half": "HALF"}
# Its snippet has no word for the one other type that PyTorch gives cuDNN.
TORCH_TYPES |= dict.fromkeys(("bfloat16", "unsupported"), "BFLOAT16")
XLA_TYPES = {"f64": "DOUBLE", "f32": "FLOAT", "f16": "HALF", "bf16": "BFLOAT16"}
XLA_ARRAY = r"\b([a-z]+\d\w*)\[([\d,]*)\](?:\{([\d,]*))?"
TENSORFLOW_CELLS = ("relu", "tanh", "lstm", "gru")


def need(pattern: str, text: str) -> Any:
    """The groups of the first match."""
    return re.findall(pattern, text, re.S)[0]


def numbers(text: str) -> Shape:
    return tuple(map(int, re.findall(r"-?\d+", text)))


@dataclass(frozen=True)
class Paste:
    """The text around the mark of one error, up to those of its neighbours."""

    text: str
    begin: int
    at: int
    end: int

    @property
    def before(self) -> str:
        return reflowed(self.text[max(self.begin, self.at - REACH) : self.at])

    @property
    def after(self) -> str:
        return reflowed(self.text[self.at : min(self.end, self.at + REACH)])


def reflowed(text: str) -> str:
    """As one line, however a browser, a chat or JSON had wrapped and escaped it."""
    return " ".join(html.unescape(text).replace("\\n", " ").split())


def torch_tensor(name: str, dump: str) -> Described:
    dtype, rank, rest = need(rf"\b{name}: .*?DATA_(\w+).*?nbDims = (\d+)(.*)", dump)
    # Each number has its comma, which tells it from one that is cut off, or begins the next line.
    listed = rf"A = ((?:\d+, ?){{{rank}}})"
    strides = () if name == "weight" else numbers(need(f"stride{listed}", rest))
    return Described(dtype, numbers(need(f"dim{listed}", rest)), strides)


def torch_dump(paste: Paste) -> Case:
    dump = paste.after.partition("Pointer addresses")[0]
    x, y, w = (torch_tensor(name, dump) for name in ("input", "output", "weight"))
    pad, stride, dilation = (
        numbers(need(rf"\b{name} = (\[.*?\])", dump)) for name in ("padding", "stride", "dilation")
    )
    case = convolution(x, w, y, stride, evenly(pad), dilation)
    return with_tf32(case, "allow_tf32 = true" in dump)


def torch_snippet(paste: Paste) -> Case:
    snippet = paste.after.partition("out = net")[0]
    shape, dtype = need(r"randn\((\[.*?\]), dtype=torch\.(\w+)", snippet)
    layer = need(r"nn\.Conv\dd\((.*?)\)", snippet)
    x = numbers(shape)
    kernel, pad, stride, dilation = (
        numbers(need(rf"{name}=(\[.*?\])", layer))
        for name in ("kernel_size", "padding", "stride", "dilation")
    )
    w = (numbers(layer)[1], x[1] // int(need(r"groups=(\d+)", layer)), *kernel)
    order = [1, *range(len(x) - 1, 1, -1), 0] if "channels_last" in snippet else []
    case = convolution(
        Described(TORCH_TYPES[dtype], x, strides_in(order, x)),
        Described(TORCH_TYPES[dtype], w, strides_in(order, w)),
        *(None, stride, evenly(pad), dilation),
    )
    flags = re.findall(r"cudnn\.allow_tf32 = (\w+)", paste.before)
    return with_tf32(case, flags[-1:] == ["True"])


def strides_in(minor_to_major: Any, shape: Shape) -> Shape:
    steps = np.cumprod([1, *(shape[axis] for axis in minor_to_major)], dtype=object)
    return tuple(step for _, step in sorted(zip(minor_to_major, steps, strict=False)))


def xla_call(paste: Paste) -> Case:
    head, _, call = paste.before.rpartition("custom-call(")
    result, target = need(XLA_ARRAY, head.rpartition("(")[2]), need(r"\$(\w+)", paste.after[:100])
    listed = need(r"(.*?)\),\s", call)
    operands = re.findall(XLA_ARRAY, listed) or [
        definition(name, paste) for name in re.findall(r"[\w.\-]+", listed)[:2]
    ]
    first, second = operands[:2]
    arrays = {
        "convBackwardInput": (result, second, first),
        "convBackwardFilter": (first, result, second),
    }.get(target, (first, second, result))
    labels = need(r"dim_labels=(\w+)_(\w+)->(\w+)", call)
    x, w, y = map(xla_tensor, arrays, labels, ("bf", "oi", "bf"))

    window = dict(re.findall(r"(\w+)=(\S+)", need(r"window=\{(.*?)\}", call)))
    rank = len(x.shape) - 2
    stride, dilation = (numbers(window.get(name, "1x" * rank)) for name in ("stride", "rhs_dilate"))
    sides = numbers(window.get("pad", "0_0x" * rank))
    pad = tuple(zip(sides[::2], sides[1::2], strict=True))
    return with_tf32(convolution(x, w, y, stride, pad, dilation), "highest" not in call)


def definition(name: str, paste: Paste) -> tuple[str, str, str]:
    if (at := paste.text.rfind(f"%{name} = ", max(paste.at - LOOK_BACK, 0), paste.at)) < 0:
        raise Inexpressible("an XLA convolution that is printed without its operands' shapes")
    return need(XLA_ARRAY, paste.text[at : at + REACH].partition(" = ")[2])


def xla_tensor(array: tuple[str, str, str], labels: str, leading: str) -> Described:
    dtype, shape = XLA_TYPES.get(array[0], array[0]), numbers(array[1])
    strides = strides_in(numbers(array[2]) or range(len(shape))[::-1], shape)
    axes = [labels.index(label) for label in [*leading, *map(str, range(len(shape) - 2))]]
    return Described(dtype, tuple(shape[a] for a in axes), tuple(strides[a] for a in axes))


def tensorflow_config(paste: Paste) -> Case:
    """It names neither the type nor the lengths; TensorFlow's default is fp32 with TF32."""
    config = paste.after
    cell, skips_input, _ = numbers(need(r"rnn_direction_mode\]: (\d+, \d+, \d+)", config))
    sizes = numbers(need(r"batch_size[^\]]*\]:[^\[]*\[([\d, ]+)\]", config))
    layers, c, state, directions, steps, batch, h = (*sizes, 0)[:7]
    if skips_input == 1:
        raise Inexpressible("an RNN without input weights")
    return valid(
        Rnn,
        mode=TENSORFLOW_CELLS[cell],
        **{"n": batch, "t": steps, "c": c, "h": max(h, state), "proj": state * (state < h)},
        layers=layers,
        bidir=directions == 2,
        dtype="tf32",
    )


FORMS: dict[str, tuple[str, Callable[[Paste], Case]]] = {
    "ConvolutionParams": ("PyTorch's ConvolutionParams", torch_dump),
    "data = torch.randn([": ("PyTorch's snippet", torch_snippet),
    "__cudnn$conv": ("XLA's convolution", xla_call),
    "[rnn_mode,": ("TensorFlow's model config", tensorflow_config),
}


class Pastes:
    """Reads an error once all of it has streamed by."""

    def __init__(self) -> None:
        self.text, self.unread = "", 0

    def feed(self, more: str, is_last: bool = False) -> Iterator[Case | Inexpressible]:
        text, begin = self.text + more.replace("\xa0", " "), self.unread
        whole = len(text) if is_last else max(len(text) - REACH, begin)
        kept = max(whole - LOOK_BACK, 0)
        self.text, self.unread = text[kept:], whole - kept
        marks = {at: mark for mark in FORMS for at in occurrences(mark, text, begin - REACH)}
        places = [0, *sorted(marks), len(text)]
        for paste in map(partial(Paste, text), places, places[1:], places[2:]):
            if not begin <= paste.at < whole:
                continue
            name, read = FORMS[marks[paste.at]]
            try:
                yield read(paste)
            except Inexpressible as what:
                yield what
            except (LookupError, ValueError, ArithmeticError):
                yield Inexpressible(f"{name}, which is cut off or unreadable")


def occurrences(mark: str, text: str, begin: int) -> Iterator[int]:
    while (begin := text.find(mark, max(begin, 0)) + 1) > 0:
        yield begin - 1
