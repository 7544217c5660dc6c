"""TensorFlow's model config of an RNN, and its launch failures.

None says whether TF32 is allowed; by default it is.
"""

import re
from itertools import product

from ...cases import Case, Shape
from ...libcudnn import Described
from ...ops.bnorm.case import BNorm
from ...ops.conv.log import convolution
from ...ops.reading import Inexpressible, Mismatch, evenly, type_of, valid, with_tf32
from ...ops.rnn.case import Rnn
from .form import LIST, Ambiguous, Field, Form, Lacking, Values, agree, heading, laid_out, numbers

CELLS = ("relu", "tanh", "lstm", "gru")
ATTRIBUTE = r'(\w+)=("[^"]*"|\[[^\]]*\]|[\w.+-]+)'
ATTRIBUTES = rf"\[((?:{ATTRIBUTE},?)++)\]"
CONVOLUTION_NODE = "the node's type, layout, strides and padding"
BATCH_NORM_NODE = "the node's type, layout, epsilon and mode"
# Later releases print only the node's name. Any attributes after that are another error's.
WITHOUT_ATTRIBUTES = re.compile(r"\[\[[^=\]]*\]\]|\[Op:")


def read_config(values: Values) -> list[Case]:
    cell, skips_input, is_bidirectional = numbers(values["the modes"][1])
    has_cell_size, listed = values["the sizes"].groups()
    sizes = numbers(listed)
    agree("the number of sizes", 7 if has_cell_size else 6, len(sizes))
    layers, c, state, directions, steps, batch, h = (*sizes, 0)[:7]
    agree("the number of directions", 1 + is_bidirectional, directions)
    if skips_input == 1:
        raise Inexpressible("an RNN without input weights")
    fields = {"n": batch, "t": steps, "c": c, "h": max(h, state), "proj": state * (state < h)}
    fields |= {"layers": layers, "bidir": directions == 2}
    return [valid(Rnn, mode=CELLS[cell], **fields, dtype="tf32")]


def lacks_attributes(failure: re.Match[str]) -> bool:
    return bool(WITHOUT_ATTRIBUTES.match(failure.string, failure.end()))


def attributes(printed: re.Match[str]) -> dict[str, str]:
    node = {name: value.strip('"') for name, value in re.findall(ATTRIBUTE, printed[2])}
    return {"data_format": "NHWC", **node, "T": node["T"].removeprefix("DT_")}


def has_channels_last(node: dict[str, str]) -> bool:
    return node["data_format"].endswith("C")


def channels_first(axes: Shape, is_last: bool) -> Shape:
    return (axes[0], axes[-1], *axes[1:-1]) if is_last else axes


def read_convolution(values: Values) -> list[Case]:
    gradient, *shapes = values["the shapes"].groups()
    if lacks_attributes(values["the shapes"]):
        raise Lacking(CONVOLUTION_NODE)
    shape, (*kernel, depth, filters) = map(numbers, shapes)
    is_backward = gradient is not None
    node, op = attributes(values[CONVOLUTION_NODE]), values[CONVOLUTION_NODE][1]
    agree("the pass", *("backward" if b else "forward" for b in (is_backward, "Backprop" in op)))
    is_last = has_channels_last(node)
    stride, dilation = (
        channels_first(numbers(node.get(name, "1," * len(shape))), is_last)[2:]
        for name in ("strides", "dilations")
    )
    agree("the number of axes", len(shape) - 2, len(kernel), len(stride))
    w = Described(node["T"], (filters, depth, *kernel))
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True)]
    cases: dict[Case, None] = {}
    for x, stays_last in given_inputs(shape, depth, node, is_backward):
        axes = zip(x[2:], spans, stride, explicit_padding(node, len(x)), strict=True)
        for choice in product(*(given_axis(*axis, is_backward) for axis in axes)):
            size, pad = zip(*choice, strict=True)
            tensor = laid_out(node["T"], (*x[:2], *size), stays_last)
            cases[with_tf32(convolution(tensor, w, None, stride, evenly(pad), dilation))] = None
    if len(cases) > 1:
        raise Ambiguous(" or ".join(map(str, cases)))
    return [*cases]


def given_inputs(
    shape: Shape, depth: int, node: dict[str, str], is_backward: bool
) -> list[tuple[Shape, bool]]:
    """Each shape that cuDNN may have got, channels first, and whether they lay last in memory.

    The forward pass prints its input after it has moved the channels to the front, which some
    releases leave undone for half types. The backward passes print it as the program had it.
    """
    is_last = has_channels_last(node)
    moved = channels_first(shape, is_last)
    if is_backward or not is_last:
        return [(moved, False)]
    readings = [(shape, False), (moved, True)]
    fitting = [(x, stays_last) for x, stays_last in readings if x[1] == depth]
    fitting = fitting or [(x, stays_last) for x, stays_last in readings if x[1] % depth == 0]
    if not fitting:
        raise Mismatch(f"the input {[*shape]} has no axis for a filter of {depth} channels")
    return fitting if node["T"] in ("HALF", "BFLOAT16") else fitting[:1]


def explicit_padding(node: dict[str, str], rank: int) -> list[tuple[int, int] | None]:
    """By spatial axis; None where it follows from the size."""
    if node["padding"] != "EXPLICIT":
        return [{"SAME": None, "VALID": (0, 0)}[node["padding"]]] * (rank - 2)
    sides = numbers(node["explicit_paddings"])
    is_last = has_channels_last(node)
    before, after = (channels_first(sides[side::2], is_last)[2:] for side in (0, 1))
    return [*zip(before, after, strict=True)]


def given_axis(
    size: int, span: int, stride: int, sides: tuple[int, int] | None, is_backward: bool
) -> list[tuple[int, int]]:
    """Each size and padding that cuDNN may have got.

    TensorFlow evens out the padding by enlarging a copy, and the forward pass prints that copy.
    """

    def same(length: int) -> int:
        return max((-(-length // stride) - 1) * stride + span - length, 0)

    if sides:
        return [(size + is_backward * (max(sides) - min(sides)), min(sides))]
    printed = [(size, same(size - odd) // 2) for odd in (0, 1) if same(size - odd) % 2 == odd]
    return printed if printed and not is_backward else [(size + same(size) % 2, same(size) // 2)]


def read_batch_norm(values: Values) -> list[Case]:
    if lacks_attributes(values["the input"]):
        raise Lacking(BATCH_NORM_NODE)
    node, op = attributes(values[BATCH_NORM_NODE]), values[BATCH_NORM_NODE][1]
    is_last, dtype = has_channels_last(node), type_of("batch norm", node["T"])
    n, c, *size = channels_first(numbers(values["the input"][1]), is_last)
    fields = {"n": n, "c": c, "size": tuple(size), "eps": float(node["epsilon"]), "dtype": dtype}
    mode = {"true": "train", "false": "infer"}[node["is_training"]]
    first, last = (valid(BNorm, mode=mode, **fields, layout=name) for name in ("nchw", "nhwc"))
    # The channels are moved to the front, except perhaps for a half type in the op's third version.
    if is_last and dtype in ("fp16", "bf16") and op.endswith("V3"):
        raise Ambiguous(f"{first} or {last}")
    return [first]


def read_descriptor(_: Values) -> list[Case]:
    raise Lacking("the op and its other tensors")


CONFIG = (
    heading(r"\[rnn_mode,"),
    Field("the modes", r"rnn_direction_mode\]:(\d,\d,\d)"),
    Field("the sizes", rf"seq_length,batch_size(,cell_num_units)?\]:({LIST})"),
)
CONVOLUTION = (
    heading(
        rf"DNN(?:Backward\w{{4,6}}function)?launch(?!failure:inputshape\({LIST}\)\[)",
        is_telling=False,
    ),
    Field(
        "the shapes",
        rf"DNN(?:(BackwardData|BackwardFilter)function)?launchfailure:inputshape\(({LIST})\)"
        rf"filtershape\(({LIST})\)",
    ),
    Field(CONVOLUTION_NODE, rf"=(Conv[23]D\w*){ATTRIBUTES}", is_telling=False),
)
BATCH_NORM = (
    heading(rf"DNNlaunch(?!failure:inputshape\({LIST}\)f)", is_telling=False),
    Field("the input", rf"DNNlaunchfailure:inputshape\(({LIST})\)(?!f)"),
    Field(BATCH_NORM_NODE, rf"=(_?FusedBatchNorm\w*){ATTRIBUTES}", is_telling=False),
)
DESCRIPTOR = (Field("a tensor", r"batch_descriptor:\{(count:\d+)(feature_map_count:\d+)spatial"),)
FORMS = (
    Form("TensorFlow's model config", CONFIG, read_config, cue="rnn_mode"),
    Form("TensorFlow's convolution", CONVOLUTION, read_convolution, cue="launch failure"),
    Form("TensorFlow's launch failure", BATCH_NORM, read_batch_norm, cue="launch failure"),
    Form("TensorFlow's failed check", DESCRIPTOR, read_descriptor),
)
