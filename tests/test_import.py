"""`import`, on messages that cuDNN and the frameworks wrote."""

import html
import io
import json
import random
import re
import sys
from itertools import chain, zip_longest
from textwrap import fill

import pytest

from cudnn_conformance.capture import importing, ledger, pasted
from cudnn_conformance.capture.importing import imported
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.reading import Work
from tests import forking
from tests.runs import ROOT

LOGS = ROOT / "tests/logs"
TORCH_CASES = [
    "conv-n2-c4-k6-in9x8-kernel3x2-stride2x1-pad1x0-dilation1x2-groups2-tf32-nchw",
    "convtranspose-n2-c4-k6-in5x6-kernel3x3-stride2x2-pad1x1-outpad1x1-tf32-nchw",
    "conv-n2-c4-k6-in9-kernel3-fp16-nchw",
    "conv-n2-c8-k8-in1x1-kernel1x1-tf32-nhwc",
    "bnorm-infer-n3-c4-in7x5-eps0.001-fp32-nchw",
    "rnn-lstm-n4-t6-c5-h7-layers2-bidir-proj3-dropout0.1-tf32",
    "rnn-gru-n4-t6-c5-h7-ragged-fp16",
    "attention-n2-heads4-q128-d64-fp16-bhsd",
    "conv-n2-c8-k8-in9x9-kernel3x3-pad1x1-int8-nhwc",
    "ctc-n2-t10-c5-labels4-fp32",
    "bnorm-train-n3-c4-in7x1-fp32-nchw",
]
DUMPED = "conv-n2-c8-k4-in10x10-kernel3x3-pad1x1-fp16-nchw"


def log(name):
    return (LOGS / "programs" / name).read_text()


def read(text):
    found = imported(io.StringIO(text))
    return [case.id for case in found.cases], found.remarks


def command(*words, stdin=b""):
    words = [sys.executable, "-m", "cudnn_conformance", "import", *words]
    return forking.run(words, ROOT, input=stdin, text=False)


def test_work_without_an_id_is_named():
    assert read(log("torch.log").replace("cudnnCTCLossInternal", "cudnnSoftmaxForward"))[1][0] == (
        "No case id for cudnnSoftmaxForward: 1 call"
    )


def test_a_log_gives_its_cases_and_remarks_what_they_leave_out():
    assert read(log("torch.log")) == (
        TORCH_CASES,
        [
            f"{TORCH_CASES[7]} came with a scale that the text does not show.",
            f"{TORCH_CASES[8]} came with further fusion.",
            f"{TORCH_CASES[9]} came with lengths that the log does not show.",
        ],
    )


def test_legacy_calls_pooling_and_another_release_are_read():
    assert read(log("direct.log"))[0] == [
        "convtranspose-n3-c6-k4-in5x12-kernel3x2-stride2x1-pad0+1x2-outpad1x0-fp32-nchw",
        "conv-n2-c8-k8-in9x8-kernel3x3-pad1x1-groups2-tf32-nhwc",
        "pool-avg-n2-c3-in15x14-kernel3x2-stride2x1-pad1x0-fp16-nhwc",
    ]


def test_a_fused_convolution_keeps_its_bias():
    assert read((LOGS / "fused.log").read_text())[0] == [
        "conv-n2-c8-k16-in9x9-kernel3x3-pad1x1-bias-fp32-nhwc"
    ]


def test_pooling_and_batch_norm_in_a_graph_are_read():
    assert read(log("graph_operations.log").replace("Finalize", "Execute")) == (
        [
            "pool-max-n2-c8-in9x8-kernel3x3-stride2x2-pad0x0+1-fp32-nhwc",
            "bnorm-train-n2-c8-in9x8-fp32-nhwc",
        ],
        ["bnorm-train-n2-c8-in9x8-fp32-nhwc came with an eps that is not logged."],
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
    cases, remarks = read(prefixed(prefix, text))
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
    mixed = in_turns(*(prefixed(label.format(i), text) for i, text in enumerate(texts)))
    assert sorted(read(mixed)[0]) == sorted(read("".join(texts))[0])


def test_an_error_that_breaks_off_takes_nothing_from_the_next():
    other = (
        log("torch_error.txt")
        .replace("10, 10", "20, 20")
        .replace("3, 3", "5, 5")
        .replace("800, 100, 10, 1", "3200, 400, 20, 1")
        .replace("20, 20, \n    strideA = 400, 100, 10", "18, 18, \n    strideA = 1296, 324, 18")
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
    last = last.replace(".float()", ".float().to(memory_format=torch.channels_last)")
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
        (XLA_OPERANDS + XLA_BY_NAME, "conv-n4-c3-k16-in17x17-kernel3x3-stride2x2-bias-tf32-nhwc"),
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
        (XLA_BY_NAME, "lacks its operands' shapes"),
        ("cuDNN Frontend error: No execution plans support the graph.", "found no engine"),
        ("Expected mha_graph.execute(handle, pack).is_good() to be true", "attention had a plan"),
        ("CUDNN_FE failure 8: HEURISTIC_QUERY_FAILED ; GPU=1", "the query failed"),
        (XLA_FILTER.replace("bf16", "s16"), "convolution in s16"),
        ("", "no case"),
    ],
)
def test_text_without_a_shape_gets_an_explanation_and_the_command(text, said):
    cases, remarks = read(text)
    assert cases == []
    assert said in remarks[0]
    assert "  cudnn-conformance capture -o cases.txt -- COMMAND" in remarks


def strides(shape, last=False):
    _, c, h, w = shape
    return [c * h * w, 1, w * c, c] if last else [c * h * w, h * w, w, 1]


def snippet(x, k, kernel, stride):
    return (
        "torch.backends.cuda.matmul.allow_tf32 = False\n"
        "torch.backends.cudnn.allow_tf32 = True\n"
        f"data = torch.randn({x}, dtype=torch.float, device='cuda', requires_grad=True)\n"
        f"net = torch.nn.Conv2d({x[1]}, {k}, kernel_size={[kernel] * 2}, padding=[0, 0], "
        f"stride={[stride] * 2}, dilation=[1, 1], groups=1)\n"
        "net = net.cuda().float()\nout = net(data)\n"
    )


def dump(x, k, kernel, stride, last=False):
    y = [x[0], k, *((size - kernel) // stride + 1 for size in x[2:])]
    tensors = "".join(
        f"{name}: TensorDescriptor 0x5500\n    type = CUDNN_DATA_FLOAT\n    nbDims = 4\n"
        f"    dimA = {str(own)[1:-1]}, \n    strideA = {str(strides(own, last))[1:-1]}, \n"
        for name, own in (("input", x), ("output", y))
    )
    return (
        "ConvolutionParams \n    data_type = CUDNN_DATA_FLOAT\n    padding = [0, 0, 0]\n"
        f"    stride = [{stride}, {stride}, 0]\n    dilation = [1, 1, 0]\n    groups = 1\n"
        f"    allow_tf32 = true\n{tensors}weight: FilterDescriptor 0x5600\n    nbDims = 4\n"
        f"    dimA = {k}, {x[1]}, {kernel}, {kernel}, \n"
    )


def hlo(x, k, kernel, stride):
    y = [x[0], k, *((size - kernel) // stride + 1 for size in x[2:])]
    y, x, w = (f"f32{own}{{3,2,1,0}}".replace(" ", "") for own in (y, x, [k, x[1], kernel, kernel]))
    return (
        f"%conv.7 = ({y}, u8[0]{{0}}) custom-call({x} %a, {w} %b), window={{size={kernel}x{kernel} "
        f"stride={stride}x{stride}}}, dim_labels=bf01_oi01->bf01, "
        'custom_call_target="__cudnn$convForward"\n'
    )


def graph(x, k, kernel, stride, tag="CONV_FPROP", ports="X W Y", last=False, **layout):
    y = [x[0], k, *((size - kernel) // stride + 1 for size in x[2:])]
    shapes = dict(zip(ports.split(), (x, [k, x[1], kernel, kernel], y), strict=True))
    result = {"CONV_DGRAD": "DX", "CONV_WGRAD": "DW"}.get(tag, "Y")
    node = {"dilation": [1, 1], "post_padding": [0, 0], "pre_padding": [0, 0], "tag": tag}
    node |= {"inputs": {port: port for port in shapes if port != result}}
    node |= {"outputs": {result: result}, "stride": [stride] * 2}
    tensors = {
        port: {"data_type": None, "dim": own, "stride": strides(own, last)}
        for port, own in shapes.items()
    }
    context = {"compute_data_type": "FLOAT", "io_data_type": "FLOAT"}
    whole = {"context": context, "nodes": [node], "tensors": tensors}
    return json.dumps(whole, sort_keys=True, **layout) + "\n"


def launch(x, k, kernel, stride):
    node = f'padding="VALID", strides=[1, 1, {stride}, {stride}]'
    return failure(x, [kernel, kernel, x[1], k], f'T=DT_FLOAT, data_format="NCHW", {node}')


def failure(x, w, attributes, op="Conv2D"):
    gradient = {"Input": "Backward Data function ", "Filter": "Backward Filter function "}
    shapes = f"shape({x}) filter shape({w})" if w else f"shape ({x})"
    return (
        f"InternalError: cuDNN {gradient.get(op.partition('Backprop')[2], '')}launch failure : "
        f'input {shapes}\n\t [[node a/b (defined at m.py:3) = {op}[{attributes}, _device="/gpu:0"]'
        "(x, w)]]\n"
    )


def config(x, k, kernel, stride):
    sizes = f"{stride}, {x[1]}, {k}, 1, {x[2]}, {x[0]}, {k}"
    return CONFIG.format("DoRnnForward", "2, 0, 0", sizes).replace("\n", "") + "\n"


def norm(x, k, kernel, stride):
    attributes = f'T=DT_FLOAT, data_format="NCHW", epsilon=0.0{kernel}, is_training=true'
    return failure(x, None, attributes, "FusedBatchNorm")


def right_id(form, x, k, kernel, stride):
    n, c, h, w = x
    if form is config:
        return f"rnn-lstm-n{n}-t{h}-c{c}-h{k}-layers{stride}-tf32"
    if form is norm:
        return f"bnorm-train-n{n}-c{c}-in{h}x{w}-eps0.0{kernel}-fp32-nchw"
    window = f"kernel{kernel}x{kernel}-stride{stride}x{stride}"
    return f"conv-n{n}-c{c}-k{k}-in{h}x{w}-{window}-tf32-nchw"


ONE, OTHER = ([32, 12, 47, 35], 24, 3, 2), ([16, 12, 29, 61], 40, 5, 3)
every_form = pytest.mark.parametrize("form", [snippet, dump, hlo, graph, launch, config, norm])


def hard_wrapped(text, width):
    lines = text.splitlines()
    return "".join(f"{line[i : i + width]}\n" for line in lines for i in range(0, len(line), width))


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def in_turns(*texts):
    lines = (text.splitlines(keepends=True) for text in texts)
    return "".join(chain.from_iterable(zip_longest(*lines, fillvalue="")))


def shuffled(seed, *texts):
    lines = [text.splitlines(keepends=True) for text in texts]
    turns = [own for own in lines for _ in own]
    random.Random(seed).shuffle(turns)
    return "".join(own.pop(0) for own in turns)


@every_form
def test_an_error_may_be_wrapped_in_the_middle_of_anything(form):
    for width in [*range(1, 40, 3), *range(40, 131)]:
        assert read(hard_wrapped(form(*ONE), width)) == ([right_id(form, *ONE)], []), width


@every_form
@pytest.mark.parametrize(
    "prefix",
    [
        "> ",
        "4711 ",
        "\x1b[31m",
        "2026-03-04 05:06:07,089 ",
        "2026-03-04T05:06:07.1Z stderr F [rank2]: ",
    ],
)
def test_wrapped_lines_may_have_prefixes(form, prefix):
    for width in range(45, 120, 9):
        text = prefixed(prefix, hard_wrapped(form(*ONE), width))
        assert read(text) == ([right_id(form, *ONE)], []), width


@every_form
@pytest.mark.parametrize(
    "label",
    [
        "{}: ",
        "[05:06:07] {}: ",
        "2026-03-04 05:06:07 INFO [rank{}]: ",
        "\x1b[3{0}m[1,{0}]<stderr>:\x1b[0m",
        "0: [default{}]:",
        "(Trainer pid=90{}) ",
    ],
)
def test_labelled_errors_are_sorted_by_rank(form, label):
    texts = [form(*ONE), form(*OTHER)]
    right = ([right_id(form, *ONE), right_id(form, *OTHER)], [])
    wrapped = (prefixed(label.format(i), hard_wrapped(t, 57)) for i, t in enumerate(texts))
    assert read(in_turns(*wrapped)) == right
    mixed = in_turns(*(prefixed(label.format(i), text) for i, text in enumerate(texts)))
    assert read(mixed) == read(hard_wrapped(mixed, 73)) == right


@every_form
@pytest.mark.parametrize("width", [64, 110, 1000])
def test_errors_that_are_mixed_without_labels_give_no_wrong_id(form, width):
    right = {right_id(form, *ONE), right_id(form, *OTHER)}
    texts = [hard_wrapped(form(*shape), width) for shape in (ONE, OTHER)]
    for seed in range(12):
        cases, remarks = read(shuffled(seed, *texts))
        assert {*cases} <= right, seed
        assert {*cases} == right or remarks, seed


def test_mixed_errors_are_read_where_only_one_pairing_fits():
    wider, smaller_batch = ([16, 20, 29, 61], 40, 5, 3), ([7, *ONE[0][1:]], *ONE[1:])
    for form, other in ((snippet, wider), (snippet, smaller_batch), (dump, ONE), (dump, wider)):
        cases, remarks = read(in_turns(form(*ONE), form(*other)))
        assert ({*cases}, remarks) == ({right_id(form, *ONE), right_id(form, *other)}, [])

    cases, remarks = read(in_turns(snippet(*ONE), snippet(*OTHER)))
    assert (cases, "snippet is ambiguous" in remarks[0]) == ([], True)


@every_form
def test_an_error_that_is_cut_off_gives_its_own_id_or_none(form):
    text = form(*ONE)
    for end in range(0, len(text), 3):
        assert read(text[:end])[0] in ([], [right_id(form, *ONE)]), end


@every_form
def test_an_error_is_found_anywhere_in_a_long_log(monkeypatch, form):
    monkeypatch.setattr(pasted, "BLOCK", 2**11)
    monkeypatch.setattr(pasted, "LOOK_BACK", 2**12)
    monkeypatch.setattr(importing, "CHUNK_CHARACTERS", 500)
    for lines in range(600, 730, 13):
        text = "step 9: loss 0.5\n" * lines + hard_wrapped(form(*ONE), 7) + "step 10\n" * 3000
        assert read(text) == ([right_id(form, *ONE)], []), lines


@pytest.mark.parametrize("label", ["2026-03-04T05:06:07Z [rank{}]:", "\x1b[3{0}m{0}:\x1b[0m "])
def test_a_logs_labels_may_follow_a_time_or_a_colour(label):
    texts = [log("graph_operations.log").replace("Finalize", "Execute"), log("direct.log")]
    mixed = in_turns(*(prefixed(label.format(i), text) for i, text in enumerate(texts)))
    assert sorted(read(mixed)[0]) == sorted(read("".join(texts))[0])


def test_many_ranks_may_fail_at_once():
    shapes = [([rank + 1, 12, 47, 35], 24, 3, 2) for rank in range(100)]
    texts = (prefixed(f"{rank}: ", dump(*shape)) for rank, shape in enumerate(shapes))
    cases, remarks = read(in_turns(*texts) + "0: stopping\n" * 9000)
    assert (cases, remarks) == ([right_id(dump, *shape) for shape in shapes], [])


def test_a_log_may_be_coloured_or_wrapped():
    text = log("direct.log")
    coloured = re.sub(r"(\w+):", "\x1b[1m\\1\x1b[0m:", text)
    for changed in (coloured, *(hard_wrapped(text, width) for width in range(40, 100, 7))):
        assert read(changed) == read(text)


def test_messages_that_are_mixed_without_labels_are_dropped():
    text = log("direct.log")
    other = text.replace("[2,3,15,14]", "[2,3,16,14]").replace("[2,8,9,8]", "[5,8,9,8]")
    right = {*read(text)[0], *read(other)[0]}
    for seed in range(20):
        cases, remarks = read(shuffled(seed, text, other) + log("too_long.log"))
        assert {"rnn-lstm-n2-t65536-c4-h8-tf32"} == {*cases} - right, seed
        assert "mixed" in remarks[0]


def test_the_dump_decides_a_layout_that_the_snippet_cannot_see():
    grey = ([3, 1, 14, 11], 5, 3, 2)
    text = snippet(*grey) + dump(*grey, last=True)
    assert read(text) == ([right_id(dump, *grey).replace("nchw", "nhwc")], [])
    cases, remarks = read(text[: text.index("weight")])
    assert (cases, "snippet is ambiguous" in remarks[1]) == ([], True)


@pytest.mark.parametrize(
    ("text", "case"),
    [
        (graph(*ONE, indent=2), right_id(graph, *ONE)),
        (json.dumps({"message": graph(*ONE)}), right_id(graph, *ONE)),
        (graph(*ONE, "CONV_WGRAD", "X DW DY"), right_id(graph, *ONE)),
        (
            graph(*ONE, "CONV_DGRAD", "DX W DY"),
            "convtranspose-n32-c24-k12-in23x17-kernel3x3-stride2x2-tf32-nchw",
        ),
        (
            graph([1, 4, 9, 7], 6, 3, 2, last=True)
            .replace('"post_padding": [0, 0]', '"post_padding": [1, 0]')
            .replace('"io_data_type": "FLOAT"', '"io_data_type": "HALF"'),
            "conv-n1-c4-k6-in9x7-kernel3x3-stride2x2-pad0+1x0-fp16-nhwc",
        ),
    ],
    ids=["indented", "quoted", "wgrad", "dgrad", "uneven"],
)
def test_the_frontends_graph_gives_its_convolution(text, case):
    assert read(text) == ([case], [])


SAME = 'T=DT_FLOAT, data_format="NHWC", padding="SAME", strides=[1, {0}, {0}, 1]'
EXPLICIT = SAME.format(1).replace('"SAME"', '"EXPLICIT", explicit_paddings=[0,0,1,2,3,3,0,0]')


@pytest.mark.parametrize(
    ("failed", "case"),
    [
        # The forward pass prints its input with the channels moved, and uneven padding added.
        (
            ([4, 6, 13, 11], [4, 3, 6, 8], SAME.format(1)),
            "conv-n4-c6-k8-in13x11-kernel4x3-pad1x1-tf32-nchw",
        ),
        (
            ([4, 12, 10, 6], [3, 3, 6, 8], SAME.format(2), "Conv2DBackpropInput"),
            "conv-n4-c6-k8-in13x11-kernel3x3-stride2x2-tf32-nchw",
        ),
        (
            ([4, 12, 10, 6], [3, 3, 6, 8], EXPLICIT, "Conv2DBackpropFilter"),
            "conv-n4-c6-k8-in13x10-kernel3x3-pad1x3-tf32-nchw",
        ),
        (
            ([4, 13, 11, 8], [3, 3, 8, 8], SAME.format(1).replace("FLOAT", "HALF")),
            "conv-n4-c8-k8-in13x11-kernel3x3-pad1x1-fp16-nhwc",
        ),
        (
            ([1, 2, 5, 6, 7], [3, 3, 3, 2, 4], SAME.format("1, 1").replace(", 1]", "]"), "Conv3D"),
            "conv-n1-c2-k4-in5x6x7-kernel3x3x3-pad1x1x1-tf32-nchw",
        ),
        (
            ([5, 8, 6, 3], None, "T=DT_HALF, epsilon=2e-05, is_training=false", "FusedBatchNormV2"),
            "bnorm-infer-n5-c3-in8x6-eps0.00002-fp16-nchw",
        ),
    ],
)
def test_tensorflows_launch_failure_gives_what_cudnn_got(failed, case):
    assert read(failure(*failed)) == ([case], [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (snippet(*ONE).replace("Conv2d(12", "Conv2d(8"), "channels is both 12 and 8"),
        (dump(*ONE).replace("47, 35", "48, 35"), "cannot have the strides"),
        (dump(*ONE).replace("groups = 1", "groups = 4"), "are not 4 groups"),
        (hlo(*ONE).replace("size=3x3", "size=3x4"), "kernel is both [3, 3] and [3, 4]"),
        (graph(*ONE).replace("23, 17]", "23, 19]"), "with an output of [32, 24, 23, 19]"),
        (config(*ONE).replace("2, 0, 0", "2, 0, 1"), "directions is both 2 and 1"),
        (config(*ONE).replace(", 24]", "]"), "sizes is both 7 and 6"),
        (
            failure([4, 6, 13, 1], [3, 1, 6, 8], SAME.format(2)),
            "in13x1-kernel3x1-stride2x2-pad1x0-tf32-nchw or conv-n4-c6-k8-in13x1-kernel3x1-stride",
        ),
        (
            snippet(*ONE).partition("net =")[0],
            "the input ([32,12,47,35] float). It lacks the layer",
        ),
        (snippet(*ONE).partition("True\n")[2], "It lacks allow_tf32"),
        (dump(*ONE).partition("weight")[0], "(9384,391,17,1). It lacks the filter"),
        (hlo(*ONE).partition("size")[0], "It lacks the window and the target"),
        (graph(*ONE)[:-30], "It lacks the tensors"),
        (config(*ONE)[:-5], "holds the modes (2,0,0). It lacks the sizes"),
        (
            launch(*ONE).partition(" = ")[0] + "]]\n" + launch(*OTHER).partition("\n")[2],
            "the shapes ([32,12,47,35] [3,3,12,24]",
        ),
        (
            "cuDNN launch failure : input shape ([8,5,5,48]) [Op:FusedBatchNormV3]",
            "holds the input ([8,5,5,48]). It lacks the node's type, layout, epsilon and mode",
        ),
        ("(3 vs. 0)batch_descriptor: {count: 9 feature_map_count: 21 spatial: 0 4", "count:21"),
        ("pad=(2, 2), stride=(1, 1), dilation=(1, 1), groups=1\n  auto_tune=True", "pad=(2,2)"),
        (graph(*ONE, tag="SDPA_FWD"), "No case id for attention"),
        (hlo(*ONE).partition("window")[0] + 'custom_call_target="__cudnn$fmhaSoftmax"', "unread"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_shape_that_is_contradictory_ambiguous_or_partial_is_described(text, said):
    cases, remarks = read(text)
    assert cases == []
    assert said in remarks[0]


@pytest.mark.parametrize(
    "text",
    [
        "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED_CUDART\nAborted",
        "RuntimeError: cuDNN Frontend error: No execution plans support the graph.",
    ],
)
def test_a_wrapped_status_or_phrase_is_explained_alike(text):
    for width in range(10, 80):
        assert read(hard_wrapped(text, width)) == read(text), width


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
