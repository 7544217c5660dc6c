"""Huge cases. With the threshold at zero, small ones stand in, so the whole reference can check."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cudnn_conformance.backends.common import Settings, file_for
from cudnn_conformance.backends.huge import Arrays
from cudnn_conformance.backends.layouts import from_layout, to_layout
from cudnn_conformance.cases import CaseError, folding, sampling
from cudnn_conformance.cases.folding import fold_of, is_folded, is_repeated
from cudnn_conformance.checks.judge import judge
from cudnn_conformance.ops import effort, parse_case, trials_of
from cudnn_conformance.ops.op import op_of
from cudnn_conformance.ops.rnn import widened
from cudnn_conformance.runner.shrinking import simpler
from cudnn_conformance.workers.messages import Execution, PassResult
from reference.network import network
from suites.references import REFERENCES
from tests import strategies
from tests.standins.backend import by_pass, solve

CONV = "conv-n23-c3-k4-in40x61-kernel3x2-stride2x1-pad1x0+2-bias-fp16-nhwc"
FOLDABLE = [
    CONV,
    "conv-n2-c4-k6-in190-kernel3-pad4-dilation2-groups2-bf16-nchw",
    "convtranspose-n11-c2-k3-in30x4-kernel3-stride2-pad1-outpad1-bias-fp32-nchw",
    "pool-max-n12-c2-in120x5x4-kernel3x2x2-stride2-pad1+2x0x1-bf16-nhwc",
    "pool-avg-n22-c3-in99-kernel3-stride2-pad1-fp64-nhwc",
    "bnorm-train-n17-c4-in31x6-fp16-nchw",
    "bnorm-infer-n3-c4-in5x53-fp32-nhwc",
]
PAST_2_31 = "conv-n1-c16-k16-in124x1282x1000-kernel1x3x3-bf16-nchw"


@pytest.fixture(autouse=True)
def forget():
    yield
    fold_of.cache_clear()


@pytest.fixture
def all_is_huge(monkeypatch):
    monkeypatch.setattr(folding, "MOST_EFFORT", 0)
    monkeypatch.setattr(folding, "FOLDED_EFFORT", 0)
    monkeypatch.setattr(folding, "LAST_RESORT", 5)
    monkeypatch.setattr(sampling, "WRAP_BYTES", 2**14)
    monkeypatch.setattr(widened, "MOST_PRODUCTS", 0)
    monkeypatch.setattr(widened, "SMALL", {"n": 3, "c": 4, "h": 5, "proj": 2})


def on_the_whole(fault=lambda inputs, results: None, before=lambda inputs: None):
    """A backend whose kernel is the reference, on the tensors at their full size."""

    def grown(case, name, tensor):
        whole = Arrays(np).grown(case, name, tensor, to_layout(tensor, case.channels_last))
        return from_layout(whole, case.channels_last)

    def survey(case, name, tensor):
        return Arrays(np).survey(case, name, to_layout(tensor, case.channels_last), np.asarray)

    def changed(change, case, tensors):
        return {n: change(case, n, t) if is_repeated(case, n) else t for n, t in tensors.items()}

    def op(case, inputs):
        inputs = {name: tensor.copy() for name, tensor in changed(grown, case, inputs).items()}
        before(inputs)
        with np.errstate(over="ignore"):
            results = solve(case, inputs)
        fault(inputs, results)
        return (tensors.copy for tensors in by_pass(case, changed(survey, case, results)).values())

    return op


def judged(case, op):
    trials = trials_of(case, REFERENCES.get(case.op, network), 0)
    passes = [
        PassResult(index, name, fetch(), [])
        for index, trial in enumerate(trials)
        for name, fetch in zip(case.passes, op(case, trial.inputs), strict=True)
    ]
    return judge(case, trials, Execution(passes), on_gpu=False)


def test_the_small_case_answers_for_the_whole(all_is_huge):
    spatial = (strategies.convs, strategies.convtransposes, strategies.pools, strategies.bnorms)

    @settings(deadline=None, derandomize=True, database=None, max_examples=120)
    @given(st.one_of(kind() for kind in spatial), st.integers(0, 30), st.integers(0, 2), st.data())
    def holds(case, more_samples, axis, data):
        size = [*case.size]
        size[axis % case.rank] += data.draw(st.integers(30, 150))
        case = replace(case, n=case.n + more_samples * (case.rank < 3), size=tuple(size))
        assume(is_folded(case))
        judgement = judged(case, on_the_whole())
        assert judgement.verdict == "pass", judgement.reasons

    holds()


@pytest.mark.parametrize("case", FOLDABLE)
@pytest.mark.parametrize("error", [2, -2, np.nan])
def test_any_one_wrong_element_is_found_and_named(all_is_huge, case, error):
    case, rng = parse_case(case), np.random.default_rng(1)
    for name, shape in (("y", case.upstream_shapes["dy"]), ("dx", case.input_shapes["x"])):
        place = rng.integers(shape).tolist()

        def fault(inputs, results, name=name, place=place):
            results[name][*place] += error * (1 + abs(results[name][*place]))

        reasons = judged(case, on_the_whole(fault)).reasons
        assert reasons
        assert all(r.startswith(name) and f"wrong sample is {place}" in r for r in reasons), reasons


def test_an_error_in_every_repeat_is_found_without_a_sample(all_is_huge, monkeypatch):
    monkeypatch.setattr(sampling, "RANDOM_PLACES", 0)
    case = parse_case("bnorm-infer-n50-c7-in3-fp32-nchw")

    def fault(inputs, results):
        results["y"][3::5, 2, 1] += 1

    monkeypatch.setattr(sampling, "NEAR", 1)
    assert (
        "the worst is [3, 2, 1] or a repeat of it" in judged(case, on_the_whole(fault)).reasons[0]
    )


@pytest.mark.parametrize("name", ["x", "dy"])
def test_an_offset_that_wraps_is_found(all_is_huge, name):
    def wrap(inputs):
        flat = inputs[name].reshape(-1)
        flat[2**13 :] = flat[: -(2**13)].copy()

    case = parse_case("conv-n40-c2-k2-in16x16-kernel1x1-fp32-nchw")
    failed = judged(case, on_the_whole(before=wrap)).failed_passes
    assert {*failed} == {"fwd" if name == "x" else "dgrad", "wgrad"}


@pytest.mark.parametrize("offset", [2**13 - 1, 2**13, -1])
def test_a_filter_gradient_that_loses_one_term_at_a_crossing_is_found(all_is_huge, offset):
    def lose(inputs):
        inputs["dy"].flat[offset] = 0

    case = parse_case("conv-n40-c8-k2-in16x16-kernel1x1-bf16-nchw")
    reasons = judged(case, on_the_whole(before=lose)).reasons
    assert any(reason.startswith("dw (sparse integer fill)") for reason in reasons)


@pytest.mark.parametrize("fault", ["wraps", "stops", "takes a quarter"])
def test_statistics_of_only_a_part_of_the_batch_are_found(all_is_huge, fault):
    case = parse_case("bnorm-train-n257-c2-in4x4-fp16-nchw")  # one sample past the first wrap

    def miscount(inputs, results):
        x = inputs["x"].astype(np.float64)
        x[256] = x[0] if fault == "wraps" else 0
        seen = inputs["x"][:64].astype(np.float64) if fault == "takes a quarter" else x
        if not inputs["running_mean"].any():
            results["new_mean"][:] = case.momentum * seen.mean((0, 2, 3))

    assert judged(case, on_the_whole(miscount)).reasons[0].startswith("new_mean (spike fill)")


def test_the_samples_of_a_short_period_are_bounded():
    axes = fold_of(parse_case("conv-n1-c1-k1-in46400x46400-kernel51x51-fp16-nchw")).axes["y"]
    lowest, highest = np.zeros((2, *folding.folded_shape(axes)))
    highest[0, 0, axes[2].head, axes[3].head] = 1
    assert sampling.sampled(axes, 2, lowest, highest).shape[1] < 2**21


def test_shrinking_tries_no_case_that_would_be_refused():
    case = parse_case("conv-n1-c65536-k65536-in1-kernel1-groups65536-fp16-nhwc")
    assert all(parse_case(smaller.id) for smaller in simpler(case))


@pytest.mark.parametrize("backend", ["torch", "jax", "tensorflow"])
def test_each_framework_fills_and_surveys(all_is_huge, backend):
    pytest.importorskip(backend)
    module = import_module(f"cudnn_conformance.backends.{backend}")
    if backend == "jax":
        module.start(Settings("cpu"))
    for case in map(parse_case, FOLDABLE):
        assert is_folded(case)
        judgement = judged(case, file_for(module.__name__, case).run)
        assert judgement.verdict == "pass", (case.id, judgement.reasons)


def test_the_direct_backend_sweeps_a_huge_case_in_any_memory(suites):
    options = ["-p", "tests.standins.direct", "--backend", "cupy", "--suite", "conv,memory"]
    options += ["--engines", "all", "-k", "not aligned and not workspace"]
    cases = [
        "conv-n11-c2-k3-in30x4-kernel2x2-pad1x0-bf16-nhwc",
        "conv-n2-c2-k3-in99-kernel2-fp32-nchw",
    ]
    run = suites(*options, cases=cases, faults={"all is huge": True, "dgrad:7": "wrong"}, gpu=True)
    assert all(record["sampled"] for record in run.records), run.output
    for record in run.records:
        failed = {(engine["pass"], engine["engine"]) for engine in record["failed_engines"]}
        is_sweep = record["variant"] in ("all-engines", "padded-strides,all-engines")
        assert failed == ({("dgrad", 7)} if is_sweep else set()), record["reason"]
    assert len(run.records) == 10


@settings(deadline=None, derandomize=True, database=None, max_examples=60)
@given(strategies.rnns(), st.integers(0, 20), st.integers(0, 30))
def test_a_widened_rnn_has_the_answers_of_its_whole_reference(case, samples, units):
    case = replace(case, n=case.n + samples, c=case.c + units, h=case.h + units, dtype="fp64")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(widened, "SMALL", {"n": 3, "c": 4, "h": 5, "proj": 2})
        trial = widened.widened_trial(op_of(case).assignment(case, REFERENCES["rnn"], 0))
    whole = solve(case, trial.inputs)
    assert whole.keys() == trial.expected.keys()
    for name, tensor in whole.items():
        np.testing.assert_allclose(tensor, trial.expected[name], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_a_widened_rnn_shows_a_lost_tail_of_units(all_is_huge, dtype):
    def lose(inputs):
        inputs["w_hh_0"][:, -16:] = 0

    case = parse_case(f"rnn-gru-n9-t6-c40-h96-{dtype}")
    assert effort(case).solved.id == f"rnn-gru-n3-t6-c4-h5-{dtype}"
    assert judged(case, on_the_whole()).verdict == "pass"
    assert judged(case, on_the_whole(before=lose)).failed_passes == ["fwd", "bwd"]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("bnorm-infer-n99999999-c9999-in9999-fp16-nchw", "the limit is 68,719,476,736"),
        ("pool-avg-n2-c999999999-in2-kernel1-fp16-nchw", "with its repeats left out, the tensor x"),
        ("conv-n1-c20000-k20000-in1-kernel1-fp16-nchw", "the tensor w has 400,000,000 elements"),
        ("rnn-gru-n4000-t4000-c32-h1-fp16", "the tensor x has 512,000,000 elements"),
    ],
)
def test_an_absurd_case_is_refused(case, cause):
    with pytest.raises(CaseError, match=cause):
        parse_case(case)


def test_a_case_that_does_not_fit_is_unsupported_with_its_sizes(suites):
    for gpu, reason in (
        (True, "take 18.9 GiB, and the card has 8.0"),
        (False, "2,543,488,000 elem"),
    ):
        (record,) = suites(cases=[PAST_2_31], gpu=gpu).records
        assert (record["verdict"], record["sampled"]) == ("unsupported", None)
        assert reason in record["reason"]


@pytest.mark.parametrize(("size", "seconds"), [(2**28, 0.5), (2**28 + 1, 2.5)])
def test_only_a_vast_case_gets_longer_before_it_counts_as_hung(suites, size, seconds):
    case = f"conv-n1-c1-k1-in{size}-kernel1-fp32-nchw"
    faults = {"compiles": {case: "hang"}}  # before any result, as the stand-in cannot fold
    run = suites("--case-timeout", 0.5, cases=[case], faults=faults, gpu=2**36)
    assert run.verdicts == {case: "timeout"}, run.output
    assert f"no answer within {seconds} s" in run.records[0]["reason"]


@pytest.mark.parametrize("case", ["n513-c64-k64-in256", "groups65535"])
def test_only_a_huge_case_that_is_named_is_tried_on_every_engine(suites, case):
    def variants(*options):
        direct = ("-p", "tests.standins.direct", "--backend", "cupy", "--suite", "conv")
        run = suites(
            *direct,
            "--collect-only",
            "-q",
            "-k",
            case,
            "--engines",
            "all",
            *options,
        )
        return [line.partition("-cupy")[2] for line in run.output.splitlines() if "::" in line]

    assert variants("--tier", "nightly") == ["]"]
    assert variants("--tier", "nightly", "--select", "find") == []
    assert variants("--cases", "limits", "--select", "find") == ["]", "/all-engines]"]


def test_a_huge_case_says_that_it_was_sampled(suites):
    pytest.importorskip("torch")
    case = "pool-avg-n3-c2-in3400x3400-kernel1x1-stride8x8-fp32-nchw"
    options = ("--backend", "torch", "--device", "cpu")
    run = suites(*options, cases=[case], standin=False)
    assert run.verdicts == {case: "pass"}, run.output
    assert parse_case(run.records[0]["sampled"]["reference"]).largest_tensor < 2**22
    assert "Sampled, as too large for the whole reference: 1 test." in run.output


def test_a_huge_case_has_a_script_but_no_exact_values(suites):
    words = ("repro", "conv-n40-c2-k2-in60-kernel3-fp32-nchw", "--engine", "fwd:0")
    words += ("-p", "tests.standins.direct", "--backend", "cupy")
    faults = {"all is huge": True, "fwd:0": "wrong"}
    done = suites.command(*words, faults=faults, gpu=True)
    assert "The script shows the failure: FAILED: 1 of 4640 elements of y" in done.stderr
    done = suites.command(*words, "-o", "bug", faults=faults, gpu=True)
    assert (done.returncode, done.stdout) == (4, "")
    assert "leave out -o" in done.stderr


@pytest.mark.gpu
def test_a_fault_past_the_2_31st_element_is_found(suites):
    pytest.importorskip("torch")
    options = ("-p", "tests.standins.overflowing", "--backend", "torch", "--device", "gpu")
    run = suites(*options, cases=[PAST_2_31], standin=False)
    assert run.verdicts == {PAST_2_31: "mismatch"}, run.output
    assert f"at element {2**31 + 123_456_789:,} of" in run.records[0]["reason"]
