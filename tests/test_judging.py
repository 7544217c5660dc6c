"""Honest results pass, and planted faults fail."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from cudnn_conformance.checks.judge import judge
from cudnn_conformance.libcudnn.log import Call
from cudnn_conformance.numerics.compare import PIECE, compare
from cudnn_conformance.numerics.fills import Fill
from cudnn_conformance.numerics.verdicts import Verdict
from cudnn_conformance.ops import make_inputs, parse_case, trials_of
from cudnn_conformance.ops.op import op_of
from cudnn_conformance.workers.messages import Execution, Fault, PassResult
from reference import rnn_cells
from suites.references import REFERENCES
from tests.standins.backend import by_pass, solve
from tests.strategies import cases

NODES = {"fwd": "CONVOLUTION_FORWARD", "wgrad": "CONVOLUTION_BACKWARD_FILTER"}


def heard(engine=0, operation="fwd", notes=(), **knobs):
    return [Call("", engine, "9.19.0", knobs, notes, graph=(NODES[operation],))]


def judged(case, kernel=solve, notes=(), calls=None):
    case = parse_case(str(case))
    trials = trials_of(case, REFERENCES[case.op], 0)
    calls = heard(notes=notes) if calls is None else calls
    passes = [
        PassResult(index, name, tensors, calls)
        for index, trial in enumerate(trials)
        for name, tensors in by_pass(case, kernel(case, dict(trial.inputs))).items()
    ]
    return judge(case, trials, Execution(passes), on_gpu=False)


def in_tf32(case, inputs):
    def rounded(tensor):
        return ((tensor.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)

    return solve(case, {name: rounded(tensor) for name, tensor in inputs.items()})


def losing_the_last_element_of(name):
    def kernel(case, inputs):
        inputs[name] = inputs[name].copy()
        inputs[name].flat[-1] = 0
        return solve(case, inputs)

    return kernel


def with_noise(tensor, size, on_integers):
    def kernel(case, inputs):
        results = solve(case, inputs)
        if on_integers or (inputs["w"] % 1).any():
            exact = results[tensor].astype(np.float64)
            noise = np.random.default_rng(0).uniform(-size, size, exact.shape) * exact.std()
            results[tensor] = case.storage(tensor).rounded(exact + noise)
        return results

    return kernel


@settings(deadline=None, derandomize=True, database=None, max_examples=300)
@given(cases())
def test_the_rounded_right_answer_passes(case):
    judgement = judged(case)
    assert judgement.verdict == "pass", judgement.reasons


@pytest.mark.parametrize(
    "shape",
    [
        "conv-n2-c3-k4-in9x9-kernel3x3-nchw",
        "conv-n1-c4096-k2-in4x4-kernel3x3-nchw",
        "convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-nchw",
        "rnn-lstm-n3-t5-c8-h16",
        "rnn-relu-n3-t40-c8-h16-layers2",
    ],
)
def test_tf32_shows_where_it_is_forbidden_only(shape):
    assert judged(f"{shape}-fp32", in_tf32).verdict == "mismatch"
    assert judged(f"{shape}-tf32", in_tf32).verdict == "pass"


@pytest.mark.parametrize(
    ("case", "lost", "result"),
    [
        ("conv-n8-c2-k2-in112x112-kernel3x3-pad1x1-bias-bf16-nchw", "dy", "dw"),
        ("conv-n8-c2-k2-in112x112-kernel3x3-pad1x1-bias-bf16-nchw", "dy", "db"),
        ("conv-n8-c2-k2-in112x112-kernel3x3-pad1x1-bf16-nchw", "x", "dw"),
        ("conv-n1-c2048-k2-in3x3-kernel3x3-bf16-nchw", "w", "y"),
        ("pool-avg-n1-c2-in7x7-kernel7x7-bf16-nchw", "x", "y"),
        ("pool-max-n1-c2-in9x9-kernel3x3-bf16-nchw", "dy", "dx"),
        ("bnorm-train-n8-c2-in56x56-bf16-nchw", "dy", "dbias"),
    ],
)
def test_one_lost_term_shows_in_bf16(case, lost, result):
    reasons = judged(case, losing_the_last_element_of(lost)).reasons
    assert any(reason.startswith(f"{result} (integer fill)") for reason in reasons)


@pytest.mark.parametrize(
    ("case", "mistaken_for"),
    [
        ("pool-avg-n1-c2-in8x8-kernel3x3-pad1x1-bf16-nchw", {"mode": "avgpad"}),
        ("bnorm-train-n4-c3-in8x8-bf16-nchw", {"eps": 1e-12}),
        ("bnorm-infer-n4-c3-in8x8-bf16-nchw", {"eps": 1e-12}),
        ("rnn-gru-n3-t5-c8-h16-ragged-bf16", {"ragged": False}),
    ],
)
def test_a_mistaken_option_shows_in_bf16(case, mistaken_for):
    judgement = judged(case, lambda case, inputs: solve(replace(case, **mistaken_for), inputs))
    assert judgement.verdict == "mismatch"


def test_a_transform_is_allowed_for_only_on_evidence():
    case = "conv-n2-c8-k8-in9x9-kernel3x3-fp32-nchw"
    assert judged(case, with_noise("dw", 4e-5, on_integers=False)).verdict == "mismatch"
    assert judged(case, with_noise("dw", 4e-5, on_integers=False), ("WINOGRAD",)).verdict == "pass"
    inexact = with_noise("dw", 4e-5, on_integers=True)
    for calls in ([], heard(17, "fwd"), heard(16, "wgrad")):
        assert judged(case, inexact, calls=calls).verdict == "mismatch"
    undeclared = judged(case, inexact, calls=heard(17, "wgrad"))
    assert (undeclared.verdict, undeclared.allowances["dw"]) == ("pass", ["winograd"])


def adding(amount, tensor):
    def kernel(case, inputs):
        results = solve(case, inputs)
        return results | {tensor: case.storage(tensor).rounded(results[tensor] + amount)}

    return kernel


@pytest.mark.parametrize("notes", [(), ("WINOGRAD",), ("FFT",)])
@pytest.mark.parametrize("amount", [7.5, 1, 0.3])
@pytest.mark.parametrize(
    ("case", "tensor"),
    [
        ("conv-n4-c256-k8-in12x12-kernel5x5-pad2x2-fp32-nchw", "y"),
        ("convtranspose-n2-c8-k128-in6x6-kernel5x5-bf16-nchw", "dx"),
        ("conv-n8-c1-k1-in200x200-kernel3x3-fp32-nchw", "dw"),
    ],
)
def test_no_engine_may_err_by_a_third_of_a_term(case, tensor, amount, notes):
    assert judged(case, adding(amount, tensor), notes).verdict == "mismatch"


@pytest.mark.parametrize("lost", ["x", "w", "dy"])
def test_one_lost_element_shows_under_the_largest_winograd_tile(lost):
    case = "conv-n4-c128-k32-in12x12-kernel5x5-pad2x2-fp32-nchw"
    reasons = judged(case, losing_the_last_element_of(lost), ("WINOGRAD",)).reasons
    assert sum("(thin fill)" in reason for reason in reasons) == 2


def test_an_engine_that_a_fault_left_unheard_is_not_blamed_for_its_rounding():
    case = parse_case("conv-n2-c8-k8-in9x9-kernel3x3-fp32-nchw")
    trials, declined = trials_of(case, REFERENCES["conv"], 0), Fault(Verdict.UNSUPPORTED, "no")

    def verdict(amount):
        y = {"y": adding(amount, "y")(case, trials[0].inputs)["y"]}
        return judge(case, trials, Execution([PassResult(0, "fwd", y, [])], declined), True).verdict

    assert (verdict(1e-4), verdict(0.5)) == ("unsupported", "mismatch")


def test_a_long_filter_gradient_may_round_only_the_parts_that_its_engine_has():
    case, sloppy = "conv-n8-c8-k8-in32x32-kernel1x1-bf16-nchw", with_noise("dw", 0.04, False)
    assert judged(case, sloppy, calls=heard(47, "wgrad", SPLIT_K=64)).verdict == "pass"
    for calls in ([], heard(47, "wgrad", SPLIT_K=1), heard(48, "wgrad", SPLIT_K=64)):
        assert judged(case, sloppy, calls=calls).verdict == "mismatch"


@pytest.mark.parametrize("kernel", [in_tf32, losing_the_last_element_of("x")])
def test_a_transform_excuses_neither_tf32_nor_a_lost_term(kernel):
    case = "conv-n2-c64-k8-in9x9-kernel3x3-fp32-nchw"
    assert judged(case, kernel, ("WINOGRAD",)).verdict == "mismatch"


def test_a_transform_rounds_even_where_every_tap_meets_padding():
    def through_fft(case, inputs):
        x = np.pad(inputs["x"], [(0, 0), (0, 0), *case.pad])
        spectra = np.fft.rfft2(x), np.fft.rfft2(inputs["w"], x.shape[2:]).conj()
        y = np.fft.irfft2(np.einsum("nchw,kchw->nkhw", *spectra), x.shape[2:])
        return solve(case, inputs) | {"y": y[..., ::7, ::7].copy()}

    def reading_the_input(case, inputs):
        results = solve(case, inputs)
        return results | {"y": results["y"] + inputs["x"].flat[0]}

    case = "conv-n2-c64-k4-in4x4-kernel2x2-stride7x7-pad3x3-fp32-nchw"
    assert judged(case, through_fft, ("FFT",)).verdict == "pass"
    assert judged(case, reading_the_input, ("FFT",)).verdict == "mismatch"


def test_an_average_under_wide_padding_does_not_underflow_on_its_way():
    torch = pytest.importorskip("torch")
    from cudnn_conformance.backends.torch.pool import forward

    x = torch.full((1, 1, 1, 1), 13 * 2**-24, dtype=torch.float16)
    y = forward(parse_case("pool-avg-n1-c1-in1x1-kernel3x3-pad2x2-fp16-nchw"), x)["y"]
    assert (y == x).all()


def test_partial_sums_in_a_half_type_need_the_engines_note():
    case, sloppy = "conv-n2-c8-k64-in9x9-kernel3x3-fp16-nchw", with_noise("dx", 0.005, False)
    assert judged(case, sloppy).verdict == "mismatch"
    assert judged(case, sloppy, ("REDUCED_PRECISION_REDUCTION",)).verdict == "pass"


@pytest.mark.parametrize("size", ["in40x40-kernel3x3", "in130x130-kernel128x128"])
@pytest.mark.parametrize("dtype", ["bf16", "fp16", "fp64"])
def test_no_window_of_a_max_pool_has_a_tie(size, dtype):
    case = parse_case(f"pool-max-n1-c2-{size}-{dtype}-nchw")
    for fill in op_of(case).fills(case):
        x = make_inputs(case, fill, 0)["x"].astype(np.float64)
        windows = np.lib.stride_tricks.sliding_window_view(x, case.kernel, (2, 3))
        ordered = np.sort(windows.reshape(-1, np.prod(case.kernel)))
        assert (np.diff(ordered) > 0).all()


@pytest.mark.parametrize("options", ["c1-h1", "c2-h2-nobias", "c64-h64-bidir"])
def test_no_relu_comes_near_its_kink(monkeypatch, options):
    distances = []

    def relu(z):
        distances.append(abs(z).min())
        return np.maximum(z, 0)

    monkeypatch.setitem(rnn_cells.CELLS, "relu", rnn_cells.elman(relu, lambda h: h > 0))
    case = parse_case(f"rnn-relu-n16-t30-{options}-layers6-bf16")
    solve(case, make_inputs(case, Fill.REAL, 0))
    assert min(distances) > 0.1


def test_inputs_depend_on_the_seed_and_the_case_alone():
    case = parse_case("conv-n2-c3-k4-in9x9-kernel3x3-fp32-nchw")
    first, again, other = (make_inputs(case, Fill.REAL, seed)["dy"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_a_mismatch_says_how_many_where_and_the_worst():
    expected = np.zeros((2, 3, 4))
    actual = expected.astype(np.float32)
    actual[:, 1, 2:] = [[1, 2], [8, 3]]
    assert compare(actual, expected, 0.5, actual.dtype).complaint == (
        "has 4 of 24 elements wrong, within [:, 1, 2:4]; "
        "the worst is [1, 1, 2]: got 8, expected 0 ± 0.5"
    )


@pytest.mark.parametrize("place", [0, PIECE - 1, PIECE, -1])
@pytest.mark.parametrize(("error", "share"), [(0.25, 0.5), (2, 4), (np.nan, np.inf)])
def test_one_element_counts_wherever_it_lies_in_a_large_tensor(place, error, share):
    expected, actual = np.zeros((PIECE, 3)), np.zeros((3, PIECE), np.float16).T
    bound = np.zeros(expected.shape)
    actual.flat[place], bound.flat[place] = error, 0.5
    comparison = compare(actual, expected, bound, actual.dtype)
    assert (comparison.share_of_bound, bool(comparison.complaint)) == (share, share > 1)


@pytest.mark.parametrize(
    ("actual", "told"),
    [
        (np.float32([0, np.nan]), "(1 not finite)"),
        (np.float32([0, np.inf]), "(1 not finite)"),
        (np.float32([0]), "has the shape (1,)"),
        (np.float64([0, 0]), "has the type float64"),
    ],
)
def test_nan_or_a_wrong_shape_or_type_fails_under_any_bound(actual, told):
    assert told in compare(actual, np.zeros(2), 1e30, np.dtype(np.float32)).complaint


def test_a_long_variance_that_is_summed_term_by_term_passes():
    def kernel(case, inputs):
        x = np.moveaxis(inputs["x"], 1, -1)

        def mean(terms):
            return np.cumsum(terms.reshape(-1, case.c), 0)[-1] / case.values_per_channel

        y = (x - mean(x)) / np.sqrt(mean((x - mean(x)) ** 2) + case.eps)
        y = np.moveaxis(y * inputs["scale"] + inputs["bias"], -1, 1)
        return solve(case, inputs) | {"y": y}

    assert judged("bnorm-train-n64-c64-in32x32-fp32-nchw", kernel).verdict == "pass"


@pytest.mark.parametrize(
    "options", ["lstm-layers3-bidir-proj4-ragged", "gru-layers2-bidir", "relu-nobias", "tanh"]
)
def test_an_rnns_mirrored_answers_are_the_references(options):
    case = parse_case(f"rnn-{options}-n3-t4-c5-h6-fp64")
    plain, mirrored = trials_of(case, REFERENCES["rnn"], 0)
    for name, tensor in solve(case, mirrored.inputs).items():
        np.testing.assert_allclose(mirrored.expected[name], tensor, atol=1e-12)
        assert not np.allclose(plain.expected[name], tensor)
