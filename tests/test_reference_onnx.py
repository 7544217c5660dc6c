"""The references against ONNX's node cases: every one that a case id can express.

A translation turns a node into a case, its tensors, and ONNX's outputs under the reference's names.
"""

import math
import pkgutil
import re
from collections import Counter
from importlib import import_module

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.bnorm.case import BNorm
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.convtranspose.case import ConvTranspose
from cudnn_conformance.ops.gridsample.case import GridSample
from cudnn_conformance.ops.pool.case import Pool
from cudnn_conformance.ops.rnn.case import Rnn
from tests.strategies import reference_results

MODULES = r"conv(transpose)?|(max|average|global\w+)pool|batch_?norm\w*|lstm|gru|rnn|gridsample"
DTYPES = {"float64": "fp64", "float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}
# Where each of cuDNN's gates lies in ONNX's weights.
GATE_ORDER = {"lstm": [0, 2, 3, 1], "gru": [1, 0, 2], "tanh": [0], "relu": [0]}
# As of onnx 1.24.
LEAST_EXPRESSED = {
    "AveragePool": 14,
    "BatchNormalization": 4,
    "Conv": 6,
    "ConvTranspose": 11,
    "GRU": 5,
    "GlobalAveragePool": 2,
    "GlobalMaxPool": 3,
    "GridSample": 2,
    "LSTM": 5,
    "MaxPool": 14,
    "RNN": 6,
}


class Inexpressible(Exception):
    """Why no case id says what a node does."""


class Node:
    """An ONNX case, with its inputs and outputs under their names in the op's schema."""

    def __init__(self, test):
        (node,), ((inputs, outputs),) = test.model.graph.node, test.data_sets
        schema = onnx.defs.get_schema(node.op_type)
        self.name, self.op = test.name, node.op_type
        self.inputs = by_role(schema.inputs, node.input, inputs)
        self.outputs = by_role(schema.outputs, node.output, outputs)
        self.attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        self.x = inputs[0]

    def get(self, attribute, default):
        value = self.attributes.get(attribute, default)
        return value.decode() if isinstance(value, bytes) else value

    def per_axis(self, attribute, default):
        return np.array(self.get(attribute, [default] * (self.x.ndim - 2)))

    @property
    def dtype(self):
        if self.x.dtype.name not in DTYPES:
            raise Inexpressible(f"no case has the type {self.x.dtype}")
        return DTYPES[self.x.dtype.name]


def by_role(roles, names, arrays):
    present = [role.name for role, name in zip(roles, names, strict=False) if name]
    return dict(zip(present, arrays, strict=True))


def load_nodes():
    """Importing a module makes its cases. ONNX's loader imports every op's, which is slow."""
    for module in pkgutil.iter_modules(node_cases.__path__):
        if re.fullmatch(MODULES, module.name):
            import_module(f"{node_cases.__name__}.{module.name}")
    return [Node(test) for test in node_cases._NodeTestCases if "_expanded" not in test.name]


def spatial_case(kind, node, pad=None, **fields):
    n, c, *size = node.x.shape
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = tuple(value.tolist())
    if pad is not None:
        fields["pad"] = tuple(map(tuple, pad.T.tolist()))
    return kind(n=n, c=c, size=tuple(size), dtype=node.dtype, layout="nchw", **fields)


def shared_out(node, total):
    """Padding as (before or after, axis); an odd one goes after under SAME_UPPER, else before."""
    halves = np.array([total // 2, total - total // 2])
    return halves if node.get("auto_pad", "") == "SAME_UPPER" else halves[::-1]


def stated_padding(node):
    return np.reshape(node.get("pads", [0, 0] * (node.x.ndim - 2)), (2, -1))


def window_padding(node, span, stride):
    if not node.get("auto_pad", "").startswith("SAME"):
        return stated_padding(node)
    size = np.array(node.x.shape[2:])
    return shared_out(node, np.maximum((size - 1) // stride * stride + span - size, 0))


def filter_fields(node):
    """What both convolutions share, and how far a window reaches."""
    kernel, dilation = np.array(node.inputs["W"].shape[2:]), node.per_axis("dilations", 1)
    window = {"kernel": kernel, "dilation": dilation, "stride": node.per_axis("strides", 1)}
    channels = {"groups": node.get("group", 1), "bias": "B" in node.inputs}
    return window | channels, (kernel - 1) * dilation + 1


def filter_tensors(node):
    return {role.lower(): tensor for role, tensor in node.inputs.items()}, {"y": node.outputs["Y"]}


def conv(node):
    fields, span = filter_fields(node)
    pad = window_padding(node, span, fields["stride"])
    return spatial_case(Conv, node, pad, k=len(node.inputs["W"]), **fields), *filter_tensors(node)


def gridsample(node):
    form = (
        node.get("mode", "linear"),
        node.get("padding_mode", "zeros"),
        node.get("align_corners", 0),
    )
    if form != ("linear", "zeros", 1) or node.x.ndim != 4:
        raise Inexpressible("only one form of sampling reaches cuDNN")
    grid = node.inputs["grid"]
    case = spatial_case(GridSample, node, out=grid.shape[1:3])
    return case, {"x": node.x, "grid": grid}, {"y": node.outputs["Y"]}


def convtranspose(node):
    fields, span = filter_fields(node)
    size, stride = np.array(node.x.shape[2:]), fields["stride"]
    pad, outpad = stated_padding(node), node.per_axis("output_padding", 0)
    if "output_shape" in node.attributes or node.get("auto_pad", "").startswith("SAME"):
        excess = (size - 1) * stride + span + outpad - node.get("output_shape", size * stride)
        pad, outpad = shared_out(node, np.maximum(excess, 0)), outpad + np.maximum(-excess, 0)
    k = node.inputs["W"].shape[1] * fields["groups"]
    case = spatial_case(ConvTranspose, node, pad, k=k, outpad=outpad, **fields)
    return case, *filter_tensors(node)


def pool(node):
    if "Lp" in node.op:
        raise Inexpressible("no pooling mode takes a norm")
    if (node.per_axis("dilations", 1) > 1).any():
        raise Inexpressible("pooling has no dilation")
    size = np.array(node.x.shape[2:])
    kernel, stride = np.array(node.get("kernel_shape", size)), node.per_axis("strides", 1)
    pad = window_padding(node, kernel, stride)
    counts_padding = node.get("count_include_pad", 0) and pad.any()
    mode = "max" if "Max" in node.op else "avgpad" if counts_padding else "avg"

    if node.get("ceil_mode", 0):
        overhang = (kernel - size - pad.sum(0)) % stride
        # A last window that would start in the padding is dropped.
        overhang[overhang + pad[1] >= kernel] = 0
        if counts_padding and overhang.any():
            raise Inexpressible("the divisor counts the padding, but not what ceil_mode adds")
        pad[1] += overhang

    case = spatial_case(Pool, node, pad, mode=mode, kernel=kernel, stride=stride)
    y = node.outputs["Y"]
    if "Indices" not in node.outputs:
        return case, {"x": node.x}, {"y": y}
    dy = np.arange(1.0, y.size + 1).reshape(y.shape)
    return case, {"x": node.x, "dy": dy}, {"y": y, "dx": sent_to_winners(node, dy)}


def sent_to_winners(node, dy):
    """The reference returns no indices, but its gradient shows which element won."""
    dx = np.bincount(node.outputs["Indices"].ravel(), dy.ravel(), node.x.size)
    if not node.get("storage_order", 0):
        return dx.reshape(node.x.shape)
    n, c, *size = node.x.shape
    return dx.reshape(n, c, *size[::-1]).transpose(0, 1, *range(node.x.ndim - 1, 1, -1))


def bnorm(node):
    mode = "train" if node.get("training_mode", 0) else "infer"
    kept = node.get("momentum", 0.9)
    if mode == "train" and not math.isclose(kept, 1 - BNorm.momentum, rel_tol=1e-6):
        raise Inexpressible("the momentum is fixed")
    case = spatial_case(BNorm, node, mode=mode, eps=node.get("epsilon", 1e-5))
    tensors = dict(zip(case.input_shapes, node.inputs.values(), strict=True))
    expected = {"y": node.outputs["Y"]}
    if case.training:
        # ONNX keeps the biased variance and cuDNN the unbiased one.
        old, count = kept * tensors["running_var"], case.values_per_channel
        expected["new_var"] = old + (node.outputs["running_var"] - old) * count / (count - 1)
        expected["new_mean"] = node.outputs["running_mean"]
    return case, tensors, expected


def rnn(node):
    for attribute in ("activations", "clip", "input_forget"):
        if node.get(attribute, None):
            raise Inexpressible(f"the cells have no '{attribute}'")
    if "P" in node.inputs:
        raise Inexpressible("the LSTM has no peepholes")

    def steps_first(tensor):
        return np.moveaxis(tensor, 0, -2) if node.get("layout", 0) else tensor

    t, n, c = steps_first(node.x).shape
    direction = node.get("direction", "forward")
    case = Rnn(
        mode="tanh" if node.op == "RNN" else node.op.lower(),
        **{"n": n, "t": t, "c": c, "h": node.inputs["R"].shape[-1]},
        bidir=direction != "forward",
        nobias="B" not in node.inputs,
        ragged=bool(np.any(node.inputs.get("sequence_lens", t) != t)),
        dtype=node.dtype,
    )
    if tuple(node.inputs.get("sequence_lens", case.lengths)) != case.lengths:
        raise Inexpressible("the id alone decides the lengths")

    tensors = {"x": steps_first(node.x), **rnn_weights(node, case)}
    for name, role in (("h0", "initial_h"), ("c0", "initial_c")):
        if role in node.inputs:
            tensors[name] = np.broadcast_to(
                steps_first(node.inputs[role]), (case.sweeps, n, case.h)
            )
    if case.mode == "gru" and not node.get("linear_before_reset", 0):
        move_reset_gate(case, tensors)

    names = {"Y": "y", "Y_h": "hn", "Y_c": "cn"}
    expected = {names[role]: steps_first(tensor) for role, tensor in node.outputs.items()}
    if direction == "reverse":
        # It runs as the second direction of two; ONNX has no values for the first.
        for name, tensor in expected.items():
            expected[name] = np.concatenate([np.full_like(tensor, np.nan), tensor], axis=-3)
    if "y" in expected:
        expected["y"] = expected["y"].swapaxes(1, 2).reshape(t, n, -1)
    return case, tensors, expected


def rnn_weights(node, case):
    stacks = {"w_ih": node.inputs["W"], "w_hh": node.inputs["R"]}
    if not case.nobias:
        stacks["b_ih"], stacks["b_hh"] = np.split(node.inputs["B"], 2, axis=1)
    rows = np.arange(case.gates * case.h).reshape(case.gates, -1)[GATE_ORDER[case.mode]].ravel()
    return {
        f"{name}_{sweep}": stack[sweep % len(stack), rows]
        for name, stack in stacks.items()
        for sweep in range(case.sweeps)
    }


def move_reset_gate(case, tensors):
    """ONNX's default GRU resets the state before the recurrent product, and cuDNN's after it.

    They agree if the state is zero or all units have the same gate, once the product's bias is
    moved out of the gate's reach.
    """
    stateless = case.t == 1 and "h0" not in tensors
    reset_rows = [tensors[name][: case.h] for name in case.weight_shapes]
    if not stateless and any((rows != rows[0]).any() for rows in reset_rows):
        raise Inexpressible("the GRU's reset gate applies after the recurrent product")
    for sweep in range(0 if case.nobias else case.sweeps):
        tensors[f"b_ih_{sweep}"][-case.h :] += tensors[f"b_hh_{sweep}"][-case.h :]
        tensors[f"b_hh_{sweep}"][-case.h :] = 0


def translate(node):
    named = {"Conv": conv, "ConvTranspose": convtranspose, "BatchNormalization": bnorm}
    named["GridSample"] = gridsample
    return (pool if node.op.endswith("Pool") else named.get(node.op, rnn))(node)


def is_expressible(node):
    try:
        translate(node)
    except Inexpressible:
        return False
    return True


NODES = [node for node in load_nodes() if is_expressible(node)]


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.name)
def test_reference_gives_the_outputs_of_onnx(node):
    translated, given, expected = translate(node)
    case = parse_case(translated.id)
    shapes = case.input_shapes | case.upstream_shapes
    tensors = {name: np.zeros(shape) for name, shape in shapes.items()}
    tensors |= {name: tensor.astype(np.float64) for name, tensor in given.items()}
    assert {name: tensor.shape for name, tensor in tensors.items()} == shapes

    results = reference_results(case, tensors)
    for name, wanted in expected.items():
        assert results[name].shape == wanted.shape
        known = ~np.isnan(wanted)
        # ONNX computes in float32, and writes some outputs down to four decimals.
        np.testing.assert_allclose(results[name][known], wanted[known], 1e-5, 1e-4, err_msg=name)


def test_few_cases_are_left_out():
    expressed = Counter(node.op for node in NODES)
    assert expressed >= Counter(LEAST_EXPRESSED)
