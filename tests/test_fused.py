"""Convolutions with a bias, a residual and a relu, and those in int8."""

import lzma
import re

import numpy as np
import pytest

from cudnn_conformance.capture.ledger import Ledger
from cudnn_conformance.cases import CaseError
from cudnn_conformance.libcudnn import Call
from cudnn_conformance.libcudnn.log import parse_call
from cudnn_conformance.numerics import Fill
from cudnn_conformance.ops import parse_case, trials_of, unproven
from cudnn_conformance.ops.reading import Work
from reference.conv import conv
from tests.test_engines import failures, swept
from tests.test_import import LOGS, XLA_BY_NAME, XLA_OPERANDS, read

SHAPE = "conv-n2-c4-k4-in7x6-kernel3x3-pad1x1"
FUSED, BIASED = f"{SHAPE}-bias-residual-relu-fp16-nhwc", f"{SHAPE}-bias-fp16-nhwc"
INT8 = f"{SHAPE}-int8-nhwc"
# Inference, and then a training step.
RESNET = lzma.decompress((LOGS / "jax_resnet.log.xz").read_bytes()).decode()
BLOCK = "conv-n4-c32-k32-in16x16-kernel3x3-pad1x1"


@pytest.mark.parametrize(
    "text",
    [
        "convtranspose-n1-c1-k1-in3-kernel1-relu-fp32-nchw",
        "convtranspose-n1-c1-k1-in3-kernel1-int8-nchw",
        "pool-max-n1-c1-in3-kernel1-int8-nchw",
    ],
)
def test_only_a_plain_convolution_has_these_words(text):
    with pytest.raises(CaseError, match="is not a word of"):
        parse_case(text)


def test_the_output_counts_against_the_limit_though_no_input_is_like_it():
    with pytest.raises(CaseError, match="the tensor y has"):
        parse_case("conv-n65536-c1-k65536-in32x32-kernel1x1-relu-fp16-nhwc")


@pytest.mark.parametrize(
    ("words", "modes", "is_proven"),
    [
        ("bias-relu", "ADD RELU_FWD", True),
        ("relu", "ADD ADD RELU_FWD", True),  # PyTorch passes zeros for what a case lacks
        ("bias-relu", "ADD", False),
        ("bias-residual-relu", "ADD RELU_FWD", False),
        ("residual", "", False),
        ("bias", "", True),
    ],
)
def test_a_fused_case_is_proven_only_by_one_graph_with_all_of_it(words, modes, is_proven):
    graph = ("CONVOLUTION_FORWARD", *["POINTWISE"] * len(modes.split()))
    call = Call("", 0, "9.19.0", graph=graph, pointwise=tuple(modes.split()))
    assert (not unproven(parse_case(f"{SHAPE}-{words}-fp16-nhwc"), "fwd", [call])) == is_proven


def test_the_relu_hides_no_sum_from_every_fill():
    first, negated, _ = trials_of(parse_case(FUSED), conv, seed=0)
    x, w, b, z = (first.problem.inputs[name] for name in "xwbz")
    window = {"stride": (1, 1), "pad": ((1, 1),) * 2, "dilation": (1, 1), "groups": 1}
    sums = conv(x, w, None, b, z, **window)["y"]
    np.testing.assert_array_equal(first.expected["y"] - negated.expected["y"], sums)


def test_int8_is_exact_and_uses_its_whole_range():
    case = parse_case("conv-n4-c16-k16-in9x9-kernel1x1-int8-nhwc")
    (wide,) = (trial for trial in trials_of(case, conv, seed=0) if trial.fill is Fill.REAL)
    y = wide.expected["y"]
    assert (wide.inputs["x"].min(), wide.inputs["x"].max()) == (y.min(), y.max()) == (-128, 127)
    assert np.mean(abs(y) < 127) > 0.5
    assert wide.bounds == {"y": 0}


def test_a_sweep_takes_the_fused_engines_wherever_there_is_something_to_fuse(direct):
    run = direct("--engines", "all", cases=[FUSED, BIASED, INT8], faults={"fused:7": "wrong"})
    sweeps = {record["case"]: record for record in run.records if record["engines"]}
    assert {case: ([*own["engines"]], [*failures(own)]) for case, own in sweeps.items()} == {
        FUSED: (["fused"], ["fused:7"]),
        BIASED: (["fwd", "dgrad", "wgrad", "fused"], ["fused:7"]),
        INT8: (["fwd"], []),
    }
    usual = [record for record in run.records if not record["engines"]]
    assert [(record["verdict"], record["cudnn"]) for record in usual] == [("pass", True)] * 3


def test_a_pin_runs_only_the_cases_that_have_that_pass(direct):
    run = direct("--engine", "fused:7", cases=[FUSED, BIASED, INT8])
    assert {case: own["verdict"] for case, own in run.by_case.items()} == dict.fromkeys(
        (FUSED, BIASED), "pass"
    )


def test_an_engine_that_drops_a_nan_in_the_relu_fails(direct):
    options = ("--suite", "memory", "-k", "non-finite")
    assert direct(*options, cases=[FUSED]).code == 0
    run = direct(*options, cases=[FUSED], faults={"fused:0": "drops nan"})
    assert [*failures(swept(run))] == ["fused:0"]


@pytest.mark.parametrize(("fault", "verdict"), [(None, "pass"), ("wrong", "mismatch")])
def test_a_huge_case_repeats_its_residual(direct, fault, verdict):
    huge = "conv-n23-c4-k4-in40x9-kernel3x3-pad1x1-bias-residual-relu"
    faults = {"all is huge": True, "fused:5": fault}
    run = direct(cases=[f"{huge}-bf16-nhwc", f"{huge}-int8-nchw"], faults=faults)
    assert [(own["verdict"], bool(own["sampled"])) for own in run.records] == [(verdict, True)] * 2


def test_the_gradients_of_a_fused_layer_are_no_transposed_convolution():
    book, plain = Ledger(), f"{SHAPE}-fp16-nhwc"
    for case, name in ((FUSED, "fwd"), (plain, "dgrad"), (plain, "wgrad")):
        book.add(Work(parse_case(case), name))
    assert [case.id for case in book.cases()] == [FUSED, plain]


def test_a_jax_resnet_gives_fused_ids_and_plain_ones_for_its_gradients():
    cases, remarks = read(RESNET)
    assert [case.removeprefix(BLOCK) for case in cases if case.startswith(BLOCK)] == [
        f"{words}-fp16-nhwc"
        for words in ("-bias-relu", "-bias-residual-relu", "-bias", "-bias-residual", "")
    ]
    assert ({case.partition("-")[0] for case in cases}, remarks) == ({"conv"}, [])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("ReluUpperClip: type=double; val=3.40282e+38", "ReluUpperClip: val=6"), "-bias"),
        (("POINTWISE_RELU_FWD", "POINTWISE_ELU_FWD"), "-bias"),
        (("alpha: type=float; val=1;", "alpha: type=float; val=2;"), "-bias-relu"),
    ],
)
def test_what_no_word_says_is_remarked(change, words):
    remarks = read(RESNET.replace(*change))[1]
    assert f"{BLOCK}{words}-fp16-nhwc came with further fusion." in remarks


def test_the_log_of_a_real_graph_proves_just_what_it_fused():
    first = parse_call(re.sub(r"(?m)^[iI]! ", "", RESNET.split("I! CuDNN")[1]))
    assert not unproven(parse_case(f"{SHAPE}-bias-relu-fp16-nhwc"), "fwd", [first])
    bias_alone = parse_call((LOGS / "fused.log").read_text())
    for words in ("bias-relu", "bias-residual"):
        assert unproven(parse_case(f"{SHAPE}-{words}-fp16-nhwc"), "fwd", [bias_alone])


def test_xlas_error_gives_the_residual_and_the_relu():
    call = XLA_BY_NAME.replace("%bias)", "%bias, %side)")
    settings = ', backend_config={"cudnn_conv_backend_config":{"activation_mode":"kRelu"}}'
    (case,) = read(XLA_OPERANDS + call + settings)[0]
    assert case.endswith("-bias-residual-relu-tf32-nhwc")
