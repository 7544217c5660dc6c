"""The snippet and the dump that PyTorch prints for a convolution."""

import math

from ...cases import Case
from ...libcudnn import Described
from ...ops.conv.case import Conv
from ...ops.conv.log import convolution
from ...ops.reading import Mismatch, evenly, with_tf32
from .form import LIST, Field, Form, Lacking, Values, agree, heading, laid_out, numbers

# The snippet has no word for the one other type that PyTorch gives cuDNN.
TYPES = {"float": "FLOAT", "double": "DOUBLE", "half": "HALF"}
TYPES |= dict.fromkeys(("bfloat16", "unsupported"), "BFLOAT16")
CHANNELS_LAST = r"(\.to\(memory_format=torch\.channels_last)?"
# Each number has its comma, which tells it from one that is cut off, or begins the next line.
SHAPE, STRIDES = (rf"{name}=((?:-?\d+,){{3,5}})" for name in ("dimA", "strideA"))


def as_allowed(case: Case, values: Values) -> list[Case]:
    if case.dtype != "fp32":
        return [case]
    if "allow_tf32" not in values:
        raise Lacking("allow_tf32")
    return [with_tf32(case, values["allow_tf32"][1].lower() == "true")]


def read_snippet(values: Values) -> list[Case]:
    shape, dtype, is_last = values["the input"].groups()
    rank, channels, filters, *window, groups = values["the layer"].groups()
    kernel, pad, stride, dilation = map(numbers, window)
    x = numbers(shape)
    agree("the number of axes", len(x) - 2, int(rank), *map(len, (kernel, pad, stride, dilation)))
    agree("the number of channels", x[1], int(channels))
    if cast := values.get("the layer's type"):
        agree("the type", dtype, cast[1])
        agree("the layout", *("nhwc" if last else "nchw" for last in (is_last, cast[2])))
    w = (int(filters), x[1] // int(groups), *kernel)
    tensor, weight = (laid_out(TYPES[dtype], own, bool(is_last)) for own in (x, w))
    return as_allowed(convolution(tensor, weight, None, stride, evenly(pad), dilation), values)


def read_dump(values: Values) -> list[Case]:
    x, y = (dumped_tensor(name, values) for name in ("input", "output"))
    w = Described(x.dtype, numbers(values["the filter"][1]))
    agree("the batch", x.shape[0], y.shape[0])
    agree("the number of filters", w.shape[0], y.shape[1])
    # The next line's prefix may add digits.
    if (groups := values.get("groups")) and not groups[1].startswith(str(x.shape[1] // w.shape[1])):
        raise Mismatch(f"{x.shape[1]} channels are not {groups[1]} groups of {w.shape[1]}")
    pad, stride, dilation = (numbers(values[name][1]) for name in ("padding", "stride", "dilation"))
    return as_allowed(convolution(x, w, y, stride, evenly(pad), dilation), values)


def dumped_tensor(name: str, values: Values) -> Described:
    shape, strides = (numbers(values[f"the {name}{part}"][1]) for part in ("", "'s strides"))
    tensor = Described(values["the type"][1], shape, strides)
    if not tensor.is_dense:  # as PyTorch makes every tensor that it gives cuDNN
        raise Mismatch(f"the {name} {[*shape]} cannot have the strides {[*strides]}")
    return tensor


def hides_its_layout(case: Conv) -> bool:
    """Older snippets take the layout from the input, which may lie the same in either."""
    return 1 in (case.c, math.prod(case.size))


def setting(name: str) -> Field:
    """In the snippet, the same words follow a comma."""
    return Field(name, rf"{name}=(?<![,(_]{name}=)({LIST})", is_telling=False)


SNIPPET = Form(
    "PyTorch's snippet",
    (
        Field("allow_tf32", r"cudnn\.allow_tf32=(True|False)", is_required=False, is_telling=False),
        heading(r"data=torch\.randn\(\[", is_telling=False),
        Field(
            "the input",
            rf"data=torch\.randn\(({LIST}),dtype=torch\.({'|'.join(TYPES)})"
            rf"(?:,\w+=[\w'\":]+)*\){CHANNELS_LAST}",
        ),
        Field(
            "the layer",
            rf"nn\.Conv(\d)d\((\d+),(\d+),kernel_size=({LIST}),padding=({LIST}),"
            rf"stride=({LIST}),dilation=({LIST}),groups=(\d+)\)",
        ),
        Field(
            "the layer's type",
            rf"net=net\.cuda\(\)\.({'|'.join(TYPES)})\(\){CHANNELS_LAST}",
            is_required=False,
            is_telling=False,
        ),
    ),
    read_snippet,
    cue="data = torch.randn",
)
DUMP = Form(
    "PyTorch's ConvolutionParams",
    (
        heading("ConvolutionParams"),
        Field("the type", r"data_type=CUDNN_DATA_(FLOAT|DOUBLE|HALF|BFLOAT16|U?INT(?:8|32))"),
        *map(setting, ("padding", "stride", "dilation")),
        Field("groups", r"groups=(?<![,(_]groups=)(\d+)", is_required=False, is_telling=False),
        Field("allow_tf32", r"allow_tf32=(true|false)", is_required=False, is_telling=False),
        *(Field("the input", SHAPE), Field("the input's strides", STRIDES)),
        *(Field("the output", SHAPE), Field("the output's strides", STRIDES)),
        Field("the filter", SHAPE),
    ),
    read_dump,
    cue="ConvolutionParams",
)
FORMS = (SNIPPET, DUMP)
