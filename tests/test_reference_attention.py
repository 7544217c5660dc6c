"""Attention's reference against ONNX's node cases, and against itself in smaller blocks."""

from importlib import import_module

import numpy as np
import pytest
from onnx.backend.test.case import node as node_cases

from cudnn_conformance.ops import parse_case
from reference import attention as reference
from tests.strategies import random_tensors, reference_results
from tests.test_reference_onnx import Node

import_module(f"{node_cases.__name__}.attention")
EVERY_NODE = [
    Node(test)
    for test in node_cases._NodeTestCases
    if "_expanded" not in test.name and test.model.graph.node[0].op_type == "Attention"
]


def is_expressible(node):
    """No id caps the logits, looks ahead by a window, or aligns a query between both ends."""
    has_past, new = "past_key" in node.inputs, {node.inputs[n].shape[-2] for n in "QK"}
    is_between = has_past and node.get("is_causal", 0) and len(new) > 1
    return not (node.get("softcap", 0) or node.get("right_window_size", -1) > 0 or is_between)


NODES = [*filter(is_expressible, EVERY_NODE)]


def by_head(node, name, heads):
    tensor = (node.inputs | node.outputs)[name].astype(np.float64)
    if tensor.ndim == 3:
        tensor = tensor.reshape(*tensor.shape[:2], node.get(heads, 0), -1).swapaxes(1, 2)
    past = node.inputs.get({"K": "past_key", "V": "past_value"}.get(name))
    return tensor if past is None else np.concatenate([past, tensor], axis=2)


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.name)
def test_reference_gives_the_outputs_of_onnx(node):
    q, y = (by_head(node, name, "q_num_heads") for name in "QY")
    k, v = (by_head(node, name, "kv_num_heads") for name in "KV")
    more = {}
    if (given := node.inputs.get("attn_mask")) is not None:
        given = np.broadcast_to(given, (*q.shape[:3], given.shape[-1]))
        given = np.pad(given, [(0, 0)] * 3 + [(0, k.shape[2] - given.shape[-1])])
        more = {"mask": given} if given.dtype == bool else {"bias": given.astype(np.float64)}
    if (keys := node.inputs.get("nonpad_kv_seqlen")) is not None:
        more["lengths"] = [(q.shape[2], own) for own in keys]
    results = reference.attention(
        *(q, k, v, np.zeros_like(y)),
        scale=node.get("scale", q.shape[3] ** -0.5),
        causal=node.get("is_causal", 0),
        at_end=keys is not None or "past_key" in node.inputs,
        window=node.get("left_window_size", -1) + 1,
        **more,
    )
    tolerance = {"fp16": 2**-9, "bf16": 2**-6}.get(node.dtype, 1e-6)  # ONNX's own rounding
    np.testing.assert_allclose(results["y"], y, tolerance, tolerance)


def test_few_cases_are_left_out():
    assert len(NODES) >= 75  # as of onnx 1.24


def test_blocks_change_nothing(monkeypatch):
    case = parse_case("attention-n2-heads4-kvheads2-q9-kv11-d3-causalend-bias1x4-ragged-fp64-bhsd")
    whole = reference_results(case, tensors := random_tensors(case))
    monkeypatch.setattr(reference, "BLOCK", 25)
    for name, result in reference_results(case, tensors).items():
        np.testing.assert_allclose(result, whole[name], atol=1e-14)
