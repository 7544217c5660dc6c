"""The references on their own: gradients against central differences, and what they import."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest

import reference
from cudnn_conformance.ops import CASE_TYPES, parse_case
from tests.strategies import random_tensors, reference_results

STEP = 1e-6

# Fixed cases, because a drawn one would sooner or later step across the kink of a max or a relu.
IDS = """
    conv-n2-c2-k3-in7-kernel3-stride2-pad2+1-bias-fp64-nchw
    conv-n2-c4-k2-in5x4-kernel2x3-stride2x1-pad0+1x2-dilation1x2-groups2-fp64-nchw
    conv-n1-c2-k2-in3x4x3-kernel2x2x1-stride1x3x2-pad1x0x0+1-dilation2x1x1-bias-fp64-nchw
    convtranspose-n2-c2-k3-in4-kernel2-outpad2-dilation3-bias-fp64-nchw
    convtranspose-n2-c4-k2-in3x2-kernel3x2-stride2x3-pad1+2x0-outpad1x2-groups2-fp64-nchw
    convtranspose-n1-c2-k2-in2x3x2-kernel2x1x3-stride2x1x1-pad0x0+1x1-dilation1x1x2-bias-fp64-nchw
    pool-max-n2-c2-in7-kernel3-pad2+1-fp64-nchw
    pool-max-n1-c2-in4x3x4-kernel3x2x1-stride2x1x3-pad1x0+1x0-fp64-nchw
    pool-avg-n2-c2-in5x4-kernel3x2-stride2x1-pad1+2x1-fp64-nchw
    pool-avgpad-n2-c2-in5x4-kernel3x2-stride2x1-pad1+2x1-fp64-nchw
    bnorm-train-n3-c2-in4-fp64-nchw
    bnorm-train-n2-c3-in2x3x2-eps0.1-fp64-nchw
    bnorm-infer-n2-c3-in3x2-eps0.1-fp64-nchw
    rnn-lstm-n2-t3-c2-h2-nobias-fp64
    rnn-lstm-n3-t3-c2-h2-layers2-bidir-proj1-ragged-fp64
    rnn-gru-n2-t3-c3-h2-nobias-fp64
    rnn-gru-n3-t3-c1-h2-layers2-bidir-ragged-fp64
    rnn-tanh-n3-t4-c3-h2-layers2-bidir-ragged-fp64
    attention-n2-heads2-kvheads1-q3-kv4-d2-dv3-causalend-window3-bias1x2-ragged-fp64-bhsd
    attention-n2-heads2-q4-kv3-d2-causal-mask2x1-scale1.5-dropout0.25-fp64-bhsd
    rnn-relu-n3-t4-c2-h3-layers2-bidir-ragged-fp64
    rnn-gru-n2-t3-c2-h3-layers3-dropout0.25-fp64
    gridsample-n2-c2-in3x4-out3x2-fp64-nchw
    ctc-n4-t7-c3-labels3-ragged-zeroinf-fp32
"""
CASES = [parse_case(text) for text in IDS.split()]
SOURCES = sorted(Path(reference.__file__).parent.rglob("*.py"))


def loss(case, tensors):
    """The scalar whose gradient at each output is the upstream gradient."""
    results = reference_results(case, tensors)
    return sum(np.vdot(results[dy.removeprefix("d")], tensors[dy]) for dy in case.upstream_shapes)


def central_differences(case, tensors, name):
    gradient = np.empty_like(tensors[name])
    for index in np.ndindex(gradient.shape):
        step = np.zeros_like(gradient)
        step[index] = STEP
        above = loss(case, tensors | {name: tensors[name] + step})
        below = loss(case, tensors | {name: tensors[name] - step})
        gradient[index] = (above - below) / (2 * STEP)
    return gradient


@pytest.mark.parametrize("case", CASES, ids=str)
def test_gradients_match_central_differences(case):
    tensors = random_tensors(case)
    gradients = {
        name.removeprefix("d"): result
        for name, result in reference_results(case, tensors).items()
        if name.startswith("d")
    }
    assert set(gradients) == {name for names in case.gradient_passes.values() for name in names}
    for name, gradient in gradients.items():
        expected = central_differences(case, tensors, name)
        assert expected.any(), f"{name} has no effect, so the case proves nothing about it"
        np.testing.assert_allclose(gradient, expected, 1e-6, 1e-7, err_msg=name, strict=True)


def test_every_op_and_mode_is_differenced():
    every = {(op, mode) for op, kind in CASE_TYPES.items() for mode in kind.modes or [None]}
    assert {(case.op, getattr(case, "mode", None)) for case in CASES} == every


def imported_packages(source):
    for node in ast.walk(ast.parse(source.read_text())):
        match node:
            case ast.Import(names=names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(level=0, module=module):
                yield module.partition(".")[0]
            case ast.ImportFrom(level=level) if level > 1:
                yield "." * level


def test_reference_imports_only_numpy_and_the_standard_library():
    packages = {package for source in SOURCES for package in imported_packages(source)}
    assert packages - sys.stdlib_module_names == {"numpy"}
