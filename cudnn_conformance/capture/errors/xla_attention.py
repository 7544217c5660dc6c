"""The line of HLO with which XLA calls cuDNN for attention."""

import json
import re

from ...cases import Case
from ...cases.strides import strides_in
from ...libcudnn import Described
from ...ops.attention.log import attention_work
from ...ops.reading import Inexpressible
from .form import Field, Form, Lacking, Values, agree, braces, numbers
from .xla import ARRAY, OPERAND, TYPES, definition

CALL = "the call"
IN_THIS_CALL = r"(?:(?!custom-call\().){0,2000}?"


def read(values: Values) -> list[Case | str]:
    result, listed, target, constraints, config = (call := values[CALL]).groups()
    is_backward = target.endswith("Backward")
    arrays = re.findall(ARRAY, constraints or listed)
    arrays = arrays or [
        definition(name, call) for name in re.sub(r"/\*.*?\*/", "", listed).split(",")
    ]
    # The result has its heads first, whatever the operands have.
    first = described(result)
    is_swapped = described(arrays[0]).shape[:3] != first.shape[:3]
    if first.shape[1] == first.shape[2]:
        is_swapped = first.strides[1] < first.strides[2]
    q, k, v = (described(array, is_swapped) for array in arrays[:3])
    agree("the shape of the queries", [*q.shape[:3]], [*first.shape[:3]])
    bias = described(arrays[5 if is_backward else 3]) if "Bias" in target else None

    settings = json.loads(config).get("cudnn_fmha_backend_config", {}) if config else {}
    if settings.get("is_paged_attention"):
        raise Inexpressible("paged attention")
    if "Dropout" in target and "dropout_rate" not in settings:
        raise Lacking("its dropout rate, from its backend_config")
    words = {
        "causal": "CAUSAL" in settings.get("mask_type", ""),
        "window": int(settings.get("sliding_window_length") or 0),
        "ragged": any(array.startswith("s32") for array in arrays),
        "scale": float(settings["fmha_scale"]) if "fmha_scale" in settings else None,
        "dropout": float(settings.get("dropout_rate", 0)),
    }
    work = attention_work(q, k, v, "bwd" if is_backward else "fwd", bias, **words)
    unseen = ["any causal mask or window that the text does not show"] * (not settings)
    remarks = " and ".join([*work.remarks, *unseen])
    return [work.case, *[f"{work.case} came with {remarks}."] * bool(remarks)]


def described(array: str, is_swapped: bool = False) -> Described:
    dtype, _, rest = array.partition("[")
    shape, order = map(numbers, rest.split("]"))
    strides = strides_in(order or range(len(shape))[::-1], shape)
    axes = (0, 2, 1, 3) if is_swapped else (0, 1, 2, 3)
    return Described(
        TYPES.get(dtype, dtype), *(tuple(own[i] for i in axes) for own in (shape, strides))
    )


FIELDS = (
    Field(
        CALL,
        rf"\(({ARRAY})(?:,{ARRAY})+\)custom-call\(({OPERAND}(?:,{OPERAND})+)\),"
        r'custom_call_target="+__cudnn\$(fmha\w*)"+'
        rf"(?:,operand_layout_constraints=\{{({ARRAY}(?:,{ARRAY})+)\}})?"
        rf"(?:{IN_THIS_CALL}backend_config=({braces(5)}))?",
    ),
)
FORMS = (Form("XLA's attention", FIELDS, read, cue="cudnn$fmha", looks_back=True),)
