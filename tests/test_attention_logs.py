"""Attention in logs that a GPU wrote: PyTorch's, the frontend's and JAX's, on 9.19 and 9.14."""

import io
import lzma
import re

import pytest

from cudnn_conformance.capture.importing import imported
from cudnn_conformance.libcudnn.log import one_for_each_call, parse_call
from cudnn_conformance.ops import calls_for, parse_case
from tests.runs import ROOT

LOG = lzma.decompress((ROOT / "tests/logs/attention.log.xz").read_bytes()).decode()
MESSAGES = re.split(r"(?=I! CuDNN)", LOG)[1:]  # each call, and then its sequel
HLO = (ROOT / "tests/logs/xla_attention.txt").read_text()
CASES = [
    "attention-n2-heads4-kvheads2-q200-kv264-d64-dv32-scale0.3-fp16-bhsd",
    "attention-n2-heads4-q200-d64-causal-fp16-bshd",
    "attention-n2-heads4-q200-d64-bias2x1-dropout0.1-fp16-bhsd",
    "attention-n2-heads4-kvheads2-q200-kv264-d64-causalend-window37-scale0.2-bf16-bhsd",
    "attention-n2-heads4-kvheads2-q200-kv264-d64-causalend-ragged-scale0.2-bf16-bhsd",
    "attention-n2-heads4-kvheads2-q200-kv264-d64-causal-window32-scale0.3-bf16-bshd",
    "attention-n2-heads4-kvheads2-q200-kv264-d64-scale0.2-bf16-bhsd",
]
BARE_LINE = (
    "%cc = (f16[1,8,16,64]{3,1,2,0}, u8[0]{0}) custom-call(f16[1,16,8,64]{3,2,1,0} %q, "
    "f16[1,48,2,64]{3,2,1,0} %k, f16[1,48,2,64]{3,2,1,0} %v), "
    'custom_call_target="__cudnn$fmhaSoftmax", api_version=API_VERSION_STATUS_RETURNING'
)


def read(text):
    cases, remarks = imported(io.StringIO(text))
    return [case.id for case in cases], "\n".join(remarks)


def heard(messages):
    bare = [re.sub(r"(?m)^[iI]! ", "", message) for message in messages]
    calls = calls_for(parse_case(CASES[0]), filter(None, map(parse_call, one_for_each_call(bare))))
    return [(call.operation, call.engine, call.dtype, call.layout) for call in calls]


@pytest.mark.parametrize("messages", [MESSAGES, MESSAGES[1::2]], ids=["whole", "sequels"])
def test_both_passes_of_a_layer_give_one_id(messages):
    cases, remarks = read("".join(messages))
    assert cases == CASES
    assert f"{CASES[2]} came with a bias that may be a mask." in remarks
    assert f"{CASES[4]} came with lengths that the text does not show." in remarks
    assert "No case id" not in remarks


def test_without_the_sequels_only_the_fused_scale_is_unknown():
    cases, remarks = read("".join(MESSAGES[::2]))
    unscaled = [re.sub(r"-scale0\.\d", "", CASES[i]) for i in (0, -1)]
    assert {*cases} == {*CASES[:-1], *unscaled}
    assert f"{unscaled[0]} came with a scale that the text does not show." in remarks


@pytest.mark.parametrize("index", [4, 6, 12, 14, 18])
def test_a_message_that_is_cut_off_gives_no_other_case(index):
    call, sequel = MESSAGES[index : index + 2]
    (right,), _ = read(call)
    for end in range(0, len(call), 1499):
        assert {*read(call[:end])[0]} <= {right}
    assert read(f"{call[:9000]}\n{sequel}")[0] == [right]


def test_the_log_proves_each_pass_with_its_engine_and_its_form():
    assert heard(MESSAGES[:4]) == [("fwd", 9, "fp16", "bhsd"), ("bwd", 6, "fp16", "bhsd")]
    assert heard(MESSAGES[4:6]) == [("fwd", 2, "fp16", "bshd")]
    assert heard(MESSAGES[10:12]) == [("bwd", 6, "fp16", "bhsd")]  # which begins with the dropout
    assert heard(MESSAGES[-2:]) == [("fwd", 5, "bf16", "bhsd")]
    for call in ([], [MESSAGES[2][:12000]]):
        assert heard([*call, MESSAGES[3]]) == [("bwd", 6, "fp16", "bhsd")]


@pytest.mark.parametrize(
    ("old", "new", "remark"),
    [
        ('"stats":', '"pageTableK":', "paged attention"),
        ("DATA_HALF", "DATA_FP8_E4M3", "attention in fp8_e4m3"),
    ],
)
def test_what_no_id_expresses_is_named(old, new, remark):
    cases, remarks = read(MESSAGES[1].replace(old, new))
    assert not cases
    assert f"No case id for {remark}: 1 call" in remarks


@pytest.mark.parametrize("width", [70, 10**6])
def test_xlas_lines_give_ids_however_they_are_wrapped(width):
    wrapped = re.sub(rf"(.{{{width}}})", "\\1\r\n", HLO)
    assert read(wrapped)[0] == [
        CASES[5],
        "attention-n2-heads4-q200-d64-bias1x4-ragged-bf16-bshd",
        "attention-n2-heads4-q200-kv264-d64-dv32-scale1-dropout0.25-bf16-bhsd",
    ]


def test_a_line_without_its_configuration_says_what_it_lacks_and_borrows_none():
    cases, remarks = read(f"{BARE_LINE}\n{HLO}")
    assert cases[:2] == ["attention-n1-heads8-kvheads2-q16-kv48-d64-fp16-bshd", CASES[5]]
    assert "a scale that the text does not show and any causal mask or window" in remarks
    cases, remarks = read(BARE_LINE.replace("Softmax", "SoftmaxDropout"))
    assert not cases
    assert "lacks its dropout rate" in remarks
