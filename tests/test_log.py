"""The files in logs/ are messages that cuDNN 9.19 logged on an H100."""

import re
from pathlib import Path

import pytest

from cudnn_conformance.libcudnn.log import Call, parse_call
from cudnn_conformance.ops import OPS, parse_case
from cudnn_conformance.ops.op import calls_for, unproven


def case_of(op):
    return parse_case(OPS[op].canary)


def calls_in(logged, op="conv"):
    return calls_for(case_of(op), filter(None, map(parse_call, logged)))


def messages(name):
    return re.split(r"(?m)^(?=CuDNN)", (Path(__file__).parent / f"logs/{name}.log").read_text())


def test_a_convolution_logged_twice_is_one_call_with_its_engine():
    knobs = {"TILE_SIZE": 5, "KBLOCK": 3, "STAGES": 6}
    expected = Call("dgrad", 57, "9.19.0", knobs, ("TENSOR_CORE",))
    assert calls_in(messages("dgrad_bf16")) == [expected]
    assert calls_in(messages("dgrad_bf16")[-1:]) == [expected]


@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("fused", [("conv", "fused", 0)]),
        ("pool_forward", [("pool", "fwd", "POOLING_MAX")]),
        ("bnorm_backward", [("bnorm", "bwd", "BATCHNORM_SPATIAL")]),
        ("rnn_backward", [("rnn", side, "RNN_ALGO_STANDARD") for side in ("dgrad", "wgrad")]),
    ],
)
def test_the_work_of_each_op_is_recognised(name, work):
    calls = (
        (op, call)
        for op in ("conv", "pool", "bnorm", "rnn")
        for call in calls_in(messages(name), op)
    )
    assert [(op, call.operation, call.engine) for op, call in calls] == work


def test_a_call_keeps_the_operations_of_its_graph():
    assert calls_in(messages("dgrad_bf16"))[0].graph == ("CONVOLUTION_BACKWARD_DATA",)
    assert calls_in(messages("fused"))[0].graph == ("CONVOLUTION_FORWARD", "POINTWISE")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("dgrad_bf16", ("bf16", "nhwc")),
        ("pool_forward", ("fp32", "nchw")),
        ("bnorm_backward", ("fp32", "nchw")),
        ("rnn_backward", ("fp32", None)),
    ],
)
def test_a_call_has_the_type_and_the_layout_that_cudnn_was_given(name, form):
    calls = filter(None, map(parse_call, messages(name)))
    assert {(call.dtype, call.layout) for call in calls} == {form}


def test_an_rnns_state_has_no_layout_even_in_the_five_axes_that_pytorch_gives_it():
    logged = messages("rnn_backward")[1].replace("[1,3,16]", "[1,3,16,1,1]")
    assert parse_call(logged.replace("[48,16,1]", "[48,16,1,1,1]")).layout is None


def test_building_a_plan_or_adding_a_bias_is_no_work():
    logged = messages("dgrad_bf16")[1]
    for function in ("cudnnBackendFinalize", "cudnnAddTensor", "cudnnConvolutionBackwardBias"):
        assert calls_in([logged.replace("cudnnBackendExecute", function)]) == []


def test_an_rnn_backward_pass_needs_both_of_its_calls():
    case, calls = parse_case("rnn-gru-n1-t1-c1-h1-fp32"), calls_in(messages("rnn_backward"), "rnn")
    assert not unproven(case, "bwd", calls)
    assert unproven(case, "bwd", calls[:1])
    assert unproven(case, "fwd", calls)
