import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_conformance.cases import CaseError
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.lists import read_case_file
from tests.strategies import cases

CANONICAL = "conv-n8-c3-k64-in24x24-kernel7x7-stride2x2-pad3x3-bias-fp16-nhwc"
quick = settings(deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    "text",
    [
        "conv-n8-c4-k64-in224x224-kernel7x7-stride2x2-pad3x3-dilation2x2-groups2-bias-fp16-nhwc",
        "convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-outpad1x1-dilation2x2-fp32-nchw",
        "pool-avgpad-n2-c3-in15x14-kernel3x3-stride2x2-pad0+1x2-fp32-nchw",
        "bnorm-train-n7-c4-in13x17-eps0.000001-fp32-nchw",
        "rnn-lstm-n3-t5-c8-h16-layers2-bidir-proj4-nobias-ragged-fp32",
    ],
)
def test_a_canonical_id_reads_back_as_itself(text):
    assert parse_case(text).id == text


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL.upper(),
        "  conv - n8 - c3 - k64 - in 24 x 24 - kernel7x7 - stride2x2 - pad3x3 - bias-fp16-nhwc ",
        "conv n8 c3 k64 in24x24 kernel7 stride2 pad3 bias fp16 nhwc",
        "nhwc-fp16-bias-pad3+3-stride2-kernel7-in24x24-k64-c3-n8-conv",
        CANONICAL + "-groups1-dilation1x1",
    ],
)
def test_what_people_type_is_forgiven(text):
    assert parse_case(text).id == CANONICAL


def test_epsilon_is_written_in_plain_decimals_and_left_out_at_its_default():
    assert parse_case("bnorm-infer-n1-c1-in1-eps1e-5-fp32-nchw").id.endswith("in1-fp32-nchw")
    assert "-eps0.0000002-" in parse_case("bnorm-infer-n1-c1-in1-eps2E-7-fp32-nchw").id


@quick
@given(cases(), st.randoms())
def test_any_case_survives_its_id_in_any_word_order(case, random):
    words = case.id.split("-")
    random.shuffle(words)
    assert parse_case("-".join(words)) == case


@quick
@given(cases(), st.integers(0, 80), st.text(max_size=3))
def test_a_damaged_id_is_read_or_refused_in_one_line(case, position, junk):
    try:
        message = parse_case(case.id[:position] + junk + case.id[position + 1 :]).id
    except CaseError as error:
        message = str(error)
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "the id is empty"),
        ("gemm-n1", "'gemm' is not an op"),
        ("conv-n1-c1-k1-in4-kernal3-fp32-nchw", "'kernal3' .* did you mean 'kernel3'"),
        ("conv-n1-c1-k1-in4-kernel3-nchw", "needs a type"),
        ("conv-n1-c1-in4-kernel3-fp32-nchw", "needs the word 'k'"),
        ("conv-n1-n2-c1-k1-in4-kernel3-fp32-nchw", "'n2' comes after 'n1'"),
        ("conv-n0-c1-k1-in4-kernel3-fp32-nchw", "'n0' must be above zero"),
        ("conv-n1-c1-k1-in4-kernel3-stride0-fp32-nchw", "'stride0' must be above zero"),
        ("conv-n1-c1-k1-in4-kernel3-pad-1-fp32-nchw", "'pad-1' cannot be negative"),
        ("conv-n1-c1-k1-in4-kernel3x3-fp32-nchw", "'kernel3x3' has 2 axes, but 'in4' has 1"),
        ("conv-n1-c1-k1-in4x4x4x4-kernel3-fp32-nchw", "has 4 axes"),
        ("conv-n1-c1-k1-in4-kernel3-dilation2-fp32-nchw", "the output is empty"),
        ("conv-n1-c4-k3-in4-kernel3-groups2-fp32-nchw", "'k3' is not divisible by 'groups2'"),
        ("conv-n99999-c999-k1-in99x99-kernel3-fp32-nchw", "the limit is 68,719,476,736"),
        ("conv-n1-c1-k1-in4x4-kernel3-stride999999-pad999999-fp32-nchw", "the limit is"),
        ("convtranspose-n1-c1-k1-in4-kernel3-outpad1-fp32-nchw", "'outpad1' must be below"),
        ("convtranspose-n1-c1-k1-in1-kernel3-pad2-fp32-nchw", "the output is empty"),
        ("pool-n1-c1-in4-kernel2-fp32-nchw", "needs a mode"),
        ("pool-max-n1-c1-in4-kernel2-pad2-fp32-nchw", "'pad2' must be below 'kernel2'"),
        ("bnorm-train-n1-c3-in1-fp32-nchw", "more than one value per channel"),
        ("rnn-gru-n1-t1-c1-h4-proj2-fp32", "'proj2' needs 'lstm'"),
        ("rnn-lstm-n1-t1-c1-h4-fp32-nchw", "'nchw' is not a word of rnn"),
        ("rnn-lstm-n1-t99999999-c1-h1-fp32", "the limit is 1,048,576"),
    ],
)
def test_a_bad_id_names_the_word_and_the_cause(text, told):
    with pytest.raises(CaseError, match=told):
        parse_case(text)


def test_ragged_lengths_differ_and_are_not_sorted():
    for n, t in itertools.product(range(3, 9), range(3, 9)):
        lengths = parse_case(f"rnn-gru-n{n}-t{t}-c1-h1-ragged-fp32").lengths
        assert (len(lengths), min(lengths), max(lengths)) == (n, 1, t)
        assert list(lengths) != sorted(lengths, reverse=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_case_file_reads_as_people_save_it(tmp_path, newline):
    lines = ["\ufeff" + CANONICAL, "", "# größer", f"\t{CANONICAL.title()}  # again"]
    (tmp_path / "cases").write_bytes(newline.join(lines).encode())
    assert [case.id for case in read_case_file(tmp_path / "cases")] == [CANONICAL] * 2


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (f"{CANONICAL}\n\nconv-n1-bais".encode(), "line 3: 'bais' .* did you mean 'bias'"),
        (CANONICAL.encode("utf-16"), "line 1: not UTF-8"),
        (b"# nothing\n", "holds no case id"),
        (b"x" * 2000, "line 1: the id has 2,000 characters"),
        (b"\n" * 5000, "past the limit"),
    ],
)
def test_a_bad_case_file_names_the_line(tmp_path, monkeypatch, content, told):
    monkeypatch.setattr("cudnn_conformance.ops.lists.MAX_FILE_BYTES", 4096)
    (tmp_path / "cases").write_bytes(content)
    with pytest.raises(CaseError, match=told):
        read_case_file(tmp_path / "cases")
