"""The line of HLO with which XLA calls cuDNN for a convolution."""

import re
from dataclasses import replace

from ...cases import Case
from ...cases.strides import strides_in
from ...libcudnn import Described
from ...ops.conv.log import convolution
from ...ops.reading import with_tf32
from .form import Field, Form, Lacking, Values, agree, numbers

TYPES = {"f64": "DOUBLE", "f32": "FLOAT", "f16": "HALF", "bf16": "BFLOAT16", "s8": "INT8"}
ARRAY = r"[a-z]{1,2}\d\w{0,10}\[[\d,]*\](?:\{[\d,]*\})?"
OPERAND = rf"(?:/\*index=\d+\*/)?(?:{ARRAY}(?:%?[\w.\-]+)?|%?[\w.\-]+)"
CALL = "the window and the target"
# In the settings that follow the target, before any other call.
RELU = re.compile(r'(?:(?!custom-call).){0,2000}?activation_mode\\*":\\*"kRelu\\*"')


def read(values: Values) -> list[Case]:
    result, (first, second) = values["the result"][1], operands(values["the operands"])
    listed, *labels, settings, target = values[CALL].groups()
    arrays = {
        "convBackwardInput": (result, second, first),
        "convBackwardFilter": (first, result, second),
    }.get(target, (first, second, result))
    x, w, y = map(tensor, arrays, labels, ("bf", "oi", "bf"))

    window = dict(re.findall(r"([a-z_]+)=([\dx_-]*\d)", listed))
    rank = len(x.shape) - 2
    stride, dilation = (numbers(window.get(name, "1x" * rank)) for name in ("stride", "rhs_dilate"))
    sides = numbers(window.get("pad", "0_0x" * rank))
    pad = tuple(zip(sides[::2], sides[1::2], strict=True))
    groups = re.search(r"feature_group_count=(\d+)", settings)
    agree("the kernel", [*w.shape[2:]], [*numbers(window["size"])])
    agree("the number of channels", x.shape[1], w.shape[1] * (int(groups[1]) if groups else 1))
    case = convolution(x, w, y, stride, pad, dilation)
    if target == "convBiasActivationForward":
        addends = len(re.findall(OPERAND, values["the operands"][1])) - 2
        relu = RELU.match(values[CALL].string, values[CALL].end())
        case = replace(case, bias=True, residual=addends > 1, relu=bool(relu))
    return [with_tf32(case, "highest" not in settings)]


def operands(listed: re.Match[str]) -> list[str]:
    arrays = re.findall(ARRAY, listed[1])
    return arrays[:2] or [definition(name, listed) for name in listed[1].split(",")[:2]]


def definition(name: str, use: re.Match[str]) -> str:
    start = f"%{name.lstrip('%')}="
    at = use.string.rfind(start, 0, use.start())
    if at < 0 or not (array := re.compile(ARRAY).match(use.string, at + len(start))):
        raise Lacking("its operands' shapes, from the lines that define them")
    return array[0]


def tensor(array: str, labels: str, leading: str) -> Described:
    dtype, _, rest = array.partition("[")
    shape, order = map(numbers, rest.split("]"))
    agree("the number of axes", len(shape), len(labels), len(order or shape))
    strides = strides_in(order or range(len(shape))[::-1], shape)
    axes = [labels.index(label) for label in [*leading, *map(str, range(len(shape) - 2))]]
    shape, strides = (tuple(own[axis] for axis in axes) for own in (shape, strides))
    return Described(TYPES.get(dtype, dtype), shape, strides)


FIELDS = (
    # A call that names its target at once has no window, and is no convolution.
    Field("the result", rf"\(({ARRAY})(?:,{ARRAY})+\)custom-call\((?![^()]*\),custom_call_target)"),
    Field("the operands", rf"custom-call\(({OPERAND}(?:,{OPERAND})+)\),window="),
    Field(
        CALL,
        r"window=\{([\w=-]*)\},dim_labels=(\w+)_(\w+)->(\w+),((?:\w+=(?:\w+|\{[\w,]*\}),)*)"
        r'custom_call_target="+__cudnn\$(conv\w+)"',
    ),
)
FORMS = (Form("XLA's call", FIELDS, read, cue="dim_labels", looks_back=True),)
