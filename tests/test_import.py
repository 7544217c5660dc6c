"""`import`, on messages that cuDNN and the frameworks wrote."""

import html
import io
import json
import re
import subprocess
import sys
from itertools import chain, zip_longest
from textwrap import fill

import pytest

from cudnn_conformance.capture import importing, ledger
from cudnn_conformance.capture.importing import imported
from cudnn_conformance.capture.work import Work
from cudnn_conformance.cases import parse_case
from tests.runs import ROOT

LOGS = ROOT / "tests/logs"
TORCH_CASES = [
    "conv-n2-c4-k6-in9x8-kernel3x2-stride2x1-pad1x0-dilation1x2-groups2-tf32-nchw",
    "convtranspose-n2-c4-k6-in5x6-kernel3x3-stride2x2-pad1x1-outpad1x1-tf32-nchw",
    "conv-n2-c4-k6-in9-kernel3-fp16-nchw",
    "conv-n2-c8-k8-in1x1-kernel1x1-tf32-nhwc",
    "bnorm-infer-n3-c4-in7x5-eps0.001-fp32-nchw",
    "rnn-lstm-n4-t6-c5-h7-layers2-bidir-proj3-tf32",
    "rnn-gru-n4-t6-c5-h7-ragged-fp16",
    "bnorm-train-n3-c4-in7x1-fp32-nchw",
]
DUMPED = "conv-n2-c8-k4-in10x10-kernel3x3-pad1x1-fp16-nchw"


def log(name):
    return (LOGS / "programs" / name).read_text()


def read(text):
    found = imported(io.StringIO(text))
    return [case.id for case in found.cases], found.remarks


def command(*words, stdin=None):
    words = [sys.executable, "-m", "cudnn_conformance", "import", *words]
    return subprocess.run(words, input=stdin, capture_output=True, cwd=ROOT)


def test_a_log_gives_its_cases_and_names_the_rest():
    assert read(log("torch.log")) == (
        TORCH_CASES,
        [
            f"No case id for {n}: 1 call"
            for n in ("attention", "convolution in int8", "cudnnCTCLossInternal")
        ],
    )


def test_legacy_calls_pooling_and_another_release_are_read():
    assert read(log("direct.log"))[0] == [
        "convtranspose-n3-c6-k4-in5x12-kernel3x2-stride2x1-pad0+1x2-outpad1x0-fp32-nchw",
        "conv-n2-c8-k8-in9x8-kernel3x3-pad1x1-groups2-tf32-nhwc",
        "pool-avg-n2-c3-in15x14-kernel3x2-stride2x1-pad1x0-fp16-nhwc",
    ]


def test_a_fused_convolution_gives_its_convolution():
    assert read((LOGS / "fused.log").read_text())[0] == [
        "conv-n2-c8-k16-in9x9-kernel3x3-pad1x1-fp32-nhwc"
    ]


def test_pooling_and_batch_norm_in_a_graph_are_read():
    assert read(log("graph_operations.log").replace("Finalize", "Execute")) == (
        [
            "pool-max-n2-c8-in9x8-kernel3x3-stride2x2-pad0x0+1-fp32-nhwc",
            "bnorm-train-n2-c8-in9x8-fp32-nhwc",
        ],
        [],
    )


def test_pooling_that_rounds_its_output_up_gets_more_padding():
    text = (
        (LOGS / "pool_forward.log")
        .read_text()
        .replace("val=[1,1];\n    alpha", "val=[2,2];\n    alpha")
    )
    before, _, after = text.rpartition("[2,3,10,9]")
    (case,) = read(f"{before}[2,3,6,5]{after}")[0]
    assert case == "pool-max-n2-c3-in10x9-kernel3x3-stride2x2-pad1+2x1-fp32-nchw"


@pytest.mark.parametrize(
    ("passes", "op"),
    [
        ("fwd dgrad wgrad", "conv"),
        ("fwd wgrad", "conv"),
        ("dgrad", "convtranspose"),
        ("dgrad fwd wgrad dgrad fwd wgrad dgrad dgrad", "convtranspose"),
        ("dgrad dgrad wgrad fwd fwd  fwd . . dgrad wgrad", "conv"),
        ("dgrad dgrad wgrad fwd fwd  fwd . . wgrad dgrad", "conv"),
    ],
)
def test_the_order_of_passes_tells_a_transposed_convolution(passes, op):
    book = ledger.Ledger()
    for name in passes.split():
        book.add(Work(parse_case(TORCH_CASES[-1] if name == "." else DUMPED), name))
    assert next(iter(book.cases())).op == op


def test_a_layer_on_one_position_is_one_case_in_either_layout():
    book = ledger.Ledger()
    for name, layout in (("fwd", "nhwc"), ("wgrad", "nchw")):
        book.add(Work(parse_case(f"conv-n8-c96-k4-in1x1-kernel1x1-bf16-{layout}"), name))
    assert [(case.layout, entry.calls.total()) for case, entry in book.cases().items()] == [
        ("nhwc", 2)
    ]


@pytest.mark.parametrize(
    "prefix", ["[rank3]: ", "2026-01-01T12:00:00.1Z stdout F ", "\x1b[1m(w 1)\x1b[0m "]
)
@pytest.mark.parametrize("chunk", [50, 2**22])
def test_prefixes_and_chunks_change_nothing(monkeypatch, prefix, chunk):
    monkeypatch.setattr(importing, "CHUNK_CHARACTERS", chunk)
    text = log("torch.log") + log("torch_error.txt") + XLA_FILTER + "\n" + log("too_long.log")
    prefixed = "".join(prefix + line for line in text.splitlines(keepends=True))
    cases, remarks = read(prefixed)
    monkeypatch.undo()
    assert (cases, remarks) == read(text)
    assert len(cases) == len(TORCH_CASES) + 3


@pytest.mark.parametrize("name", ["torch.log", "direct.log", "too_long.log", "torch_error.txt"])
def test_a_text_that_is_cut_off_anywhere_gives_no_wrong_case(name):
    def shapes(cases):
        return {re.sub("tf32", "fp32", case) for case in cases}

    text = log(name)
    whole = shapes(read(text)[0])
    for end in range(0, len(text), len(text) // 400):
        assert shapes(read(text[:end])[0]) <= whole, end


@pytest.mark.parametrize("label", ["{}: ", "[default{}]:", "[1,{}]<stderr>:"])
def test_the_lines_of_several_ranks_are_told_apart(label):
    texts = [log("torch.log"), log("direct.log")]
    lines = ([label.format(i) + line for line in t.splitlines(True)] for i, t in enumerate(texts))
    mixed = "".join(chain.from_iterable(zip_longest(*lines, fillvalue="")))
    assert sorted(read(mixed)[0]) == sorted(read("".join(texts))[0])


def test_an_error_that_breaks_off_takes_nothing_from_the_next():
    other = (
        log("torch_error.txt")
        .replace("10, 10", "20, 20")
        .replace("3, 3", "5, 5")
        .replace("20, 20, \n    strideA = 400", "18, 18, \n    strideA = 400")
    )
    gru = CONFIG.format("DoRnnForward", "3, 0, 0", "1, 8, 64, 1, 7, 2, 0")
    lstm = CONFIG.format("DoRnnForward", "2, 0, 0", "1, 16, 32, 1, 20, 4, 32")
    for first, second in ((log("torch_error.txt"), other), (lstm, gru), (XLA_FILTER, XLA_INPUT)):
        right = {*read(first)[0], *read(second)[0]}
        for end in range(0, len(first), 7):
            assert {*read(second)[0]} <= {*read(f"{first[:end]}\n{second}")[0]} <= right


def test_a_paste_may_be_wrapped_and_escaped():
    lstm = CONFIG.format("DoRnnForward", "2, 0, 0", "1, 16, 32, 1, 20, 4, 32")
    dump = log("torch_error.txt")[log("torch_error.txt").index("ConvolutionParams") :]
    for text in (lstm, dump, XLA_FILTER):
        wrapped = (
            fill(text, n, break_long_words=False, break_on_hyphens=False) for n in range(40, 160)
        )
        for changed in (*wrapped, json.dumps(text), html.escape(text), text.replace(" ", "\xa0")):
            assert read(changed) == read(text)


def test_a_message_that_is_cut_off_is_counted():
    text = log("direct.log")
    assert "cut off" in read(text[: text.rindex("srcDiffDesc")])[1][0]


def test_a_refusal_gives_its_reason_its_descriptor_and_its_case():
    cases, remarks = read(log("too_long.log"))
    assert cases == ["rnn-lstm-n2-t65536-c4-h8-tf32"]
    assert remarks[0].endswith("CUDNN_STATUS_NOT_SUPPORTED: maxSeqLength > (0x7fff * 2 + 1)")
    assert "  maxSeqLength: 65536" in remarks


def test_pytorchs_dump_and_its_snippet_are_each_enough():
    snippet, mark, dump = log("torch_error.txt").partition("ConvolutionParams")
    assert read(snippet) == read(mark + dump) == read(snippet + mark + dump) == ([DUMPED], [])

    in_floats = re.sub(
        r"half\b|HALF", lambda m: "float" if m[0] == "half" else "FLOAT", snippet + mark + dump
    )
    last = in_floats.replace(
        "requires_grad=True)", "requires_grad=True).to(memory_format=torch.channels_last)"
    )
    last = last.replace("800, 100, 10, 1", "800, 1, 80, 8")
    assert read(last)[0] == [DUMPED.replace("fp16-nchw", "tf32-nhwc")]


XLA_FILTER = (
    "%cudnn-conv-bw-filter.1 = (bf16[12,5,3,2]{3,2,1,0}, u8[0]{0}) "
    "custom-call(bf16[3,17,9,4]{3,2,1,0} %x, bf16[3,8,7,12]{3,2,1,0} %dy), "
    "window={size=5x3 stride=2x1 pad=1_2x1_1 rhs_dilate=1x2}, dim_labels=b01f_o01i->b01f, "
    'feature_group_count=2, custom_call_target="__cudnn$convBackwardFilter"'
)
XLA_INPUT = (
    "(f32[2,3,11]{2,1,0}, u8[0]{0}) custom-call(f32[2,5,8]{2,1,0}, f32[4,3,5]{0,1,2}), "
    "window={size=4}, dim_labels=bf0_0io->bf0, operand_precision={highest,highest}, "
    'custom_call_target=\\"__cudnn$convBackwardInput\\" for eng20{k2=2,k4=1} vs eng15{k5=1,k6=0}'
)
XLA_BY_NAME = (
    "%cudnn-conv.4 = (f32[4,8,8,16]{3,2,1,0}, u8[0]{0}) custom-call(%pad.1, %w, %bias), "
    "window={size=3x3 stride=2x2}, dim_labels=b01f_o01i->b01f, "
    'custom_call_target="__cudnn$convBiasActivationForward"'
)
XLA_OPERANDS = "%pad.1 = f32[4,17,17,3]{3,2,1,0} fusion(%x)\n%w = f32[16,3,3,3] parameter(1)\n"
CONFIG = (
    "Failed to call {} with model config: [rnn_mode, rnn_input_mode, rnn_direction_mode]: {} , \n"
    "[num_layers, input_size, num_units, dir_count, max_seq_length, batch_size, cell_num_units]: "
    "[{}] "
)


@pytest.mark.parametrize(
    ("text", "case"),
    [
        (
            XLA_FILTER,
            "conv-n3-c4-k12-in17x9-kernel5x3-stride2x1-pad1+2x1-dilation1x2-groups2-bf16-nhwc",
        ),
        (XLA_INPUT, "conv-n2-c3-k5-in11-kernel4-fp32-nchw"),
        (XLA_OPERANDS + XLA_BY_NAME, "conv-n4-c3-k16-in17x17-kernel3x3-stride2x2-tf32-nhwc"),
        (
            CONFIG.format("ThenRnnForward", "2, 0, 0", "1, 16, 32, 1, 20, 4, 32"),
            "rnn-lstm-n4-t20-c16-h32-tf32",
        ),
        (
            CONFIG.format("DoRnnBackward", "3, 0, 1", "2, 64, 50, 2, 9, 32, 0"),
            "rnn-gru-n32-t9-c64-h50-layers2-bidir-tf32",
        ),
        (
            CONFIG.format("DoRnnForward", "2, 0, 0", "1, 6, 4, 1, 9, 3, 8"),
            "rnn-lstm-n3-t9-c6-h8-proj4-tf32",
        ),
    ],
)
def test_a_pasted_error_gives_its_case(text, case):
    assert read(text) == ([case], [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "Check failed: status == CUDNN_STATUS_SUCCESS (8 vs. 0)  CUDNN_STATUS_EXECUTION_FAILED",
            "FAILED: A kernel",
        ),
        (
            'vl_nnconv: cuDNN error [cudnn: "conv.cu":12 (CUDNN_STATUS_BAD_PARAM)]',
            "BAD_PARAM: cuDNN was given",
        ),
        ("UNKNOWN: <unknown cudnn status: 5003>", "EXECUTION_FAILED_CUDART: A kernel"),
        ("RuntimeError: GET was unable to find an engine to execute this computation", "No engine"),
        ("Unable to load any of {libcudnn_ops.so.9}", "doctor"),
        (XLA_BY_NAME, "without its operands' shapes"),
        (XLA_FILTER.replace("bf16", "s8"), "convolution in s8"),
        ("", "no case"),
    ],
)
def test_text_without_a_shape_gets_an_explanation_and_the_command(text, said):
    cases, remarks = read(text)
    assert cases == []
    assert said in remarks[0]
    assert "  cudnn-conformance capture -o cases.txt -- COMMAND" in remarks


def test_the_command_prints_only_ids_and_says_by_its_status_whether_there_were_any(tmp_path):
    windows = command(
        "-", stdin=b"\xef\xbb\xbf\xff" + log("torch.log").replace("\n", "\r\n").encode()
    )
    assert (windows.returncode, windows.stdout.decode().split()) == (0, TORCH_CASES)
    assert b"attention" in windows.stderr

    wide = command("-", stdin=log("torch.log").encode("utf-16"))
    assert (wide.returncode, wide.stdout, b"not UTF-8" in wide.stderr) == (1, b"", True)
    missing = command(tmp_path / "absent")
    assert (missing.returncode, b"No such file" in missing.stderr) == (2, True)
