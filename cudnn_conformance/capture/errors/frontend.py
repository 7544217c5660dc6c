"""A graph of NVIDIA's cuDNN frontend as JSON, which ONNX Runtime prints with its errors."""

import json
from typing import Any

from ...cases import Case
from ...libcudnn import Described
from ...ops.conv.case import Conv
from ...ops.conv.log import convolution
from ...ops.convtranspose.case import transposed
from ...ops.reading import Inexpressible, with_tf32
from .form import Field, Form, Values, braces

# The ports that hold x, w and y.
CONVOLUTIONS = {
    "CONV_FPROP": ("X", "W", "Y"),
    "CONV_DGRAD": ("DX", "W", "DY"),
    "CONV_WGRAD": ("X", "DW", "DY"),
}


def read(values: Values) -> list[Case]:
    nodes, tensors = (json.loads(values[name][1]) for name in ("the nodes", "the tensors"))
    default_type = values["the type"][1] if "the type" in values else None
    if cases := [case_of(n, tensors, default_type) for n in nodes if n["tag"] in CONVOLUTIONS]:
        return cases
    tags = dict.fromkeys(node["tag"].lower().replace("_", " ") for node in nodes)
    is_attention = any(tag.startswith("sdpa") for tag in tags)
    raise Inexpressible("attention" if is_attention else f"a graph of {', '.join(tags)}")


def case_of(node: Any, tensors: Any, default_type: str | None) -> Case:
    """The graph does not say whether TF32 is allowed; by default it is."""
    ports = node["inputs"] | node["outputs"]
    x, w, y = (described(tensors[str(ports[p])], default_type) for p in CONVOLUTIONS[node["tag"]])
    pad = tuple(zip(node["pre_padding"], node["post_padding"], strict=True))
    stride, dilation = tuple(node["stride"]), tuple(node["dilation"])
    # An output's shape may be left for the frontend to infer.
    case = with_tf32(convolution(x, w, y if y.shape else None, stride, pad, dilation))
    return transposed(case) if node["tag"] == "CONV_DGRAD" and isinstance(case, Conv) else case


def described(tensor: Any, default_type: str | None) -> Described:
    dtype = tensor["data_type"] if tensor["data_type"] not in (None, "NOT_SET") else default_type
    return Described(dtype or "no type", tuple(tensor["dim"]), tuple(tensor["stride"]))


# The long values are only looked at, so that one that breaks off does not swallow the next.
FIELDS = (
    Field(
        "the type",
        r'"context":\{"compute_data_type":(?:[^{}]*?"io_data_type":"(\w+)")?',
        is_required=False,
    ),
    Field("the nodes", rf'"nodes":(?=.{{0,2000}}?"tag":"[A-Z])(?=(\[(?:{braces(3)},?)++\]))'),
    Field("the tensors", rf'"tensors":(?=.{{0,200}}?"dim":)(?=({braces(3)}))'),
)
FORMS = (Form("The frontend's graph", FIELDS, read, cue="pre_padding"),)
