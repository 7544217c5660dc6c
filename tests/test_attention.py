"""Attention's ids, its judging at every size, and its runs through the direct backend."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from cudnn_conformance.cases import CaseError
from cudnn_conformance.numerics import Fill, comparisons
from cudnn_conformance.numerics.results import nothing_more
from cudnn_conformance.ops import OPS, effort, make_inputs, parse_case, trials_of
from cudnn_conformance.ops.attention import case as case_module
from cudnn_conformance.runner.shrinking import shrink
from reference.attention import attention, visible
from suites.cases.attention import EDGES, cases
from tests.folders import invoke
from tests.runs import DIRECT

PLAIN = "attention-n2-heads4-kvheads2-q9-kv12-d8-bf16-bshd"
EVERYTHING = (
    "attention-n2-heads8-kvheads2-q20-kv36-d16-dv8-causalend-window9-bias1x8-ragged-scale0.5"
    "-dropout0.25-bf16-bshd"
)


def flawed(case, trial, results):
    rounded = {name: case.storage(name).rounded(tensor) for name, tensor in results.items()}
    return {n for n, found, _ in comparisons(case, trial, rounded, nothing_more) if found.flaws}


def test_an_id_leaves_out_what_follows_from_other_words():
    assert parse_case(EVERYTHING).id == EVERYTHING
    spelled = "BHSD attention n1 heads2 kvheads2 q5 kv5 d64 dv64 scale0.125 fp16"
    assert parse_case(spelled).id == "attention-n1-heads2-q5-d64-fp16-bhsd"
    assert "scale" not in parse_case("attention-n1-heads1-q2-d128-scale0.0883883-fp16-bhsd").id


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("kvheads3", "must divide 'heads4'"),
        ("kv0", "must be above zero"),
        ("causal-causalend", "exclude each other"),
        ("bias1x1-mask1x1", "exclude each other"),
        ("bias3x4", "as in 'bias2x4'"),
        ("mask4", "as in 'mask2x4'"),
        ("kv5-causalend", "leaves 3 queries without a key"),
        ("kv2-window3", "leaves 4 queries without a key"),
        ("scale0", "must be above zero"),
        ("scale1000", "must lie between"),
        ("dropout1", "past the limit"),
        ("kv99999999-dropout0.1", "the limit is"),
        ("window" + "9" * 23, "past the limit"),
        ("dv" + "9" * 400, "the limit is"),
        ("nchw", "not a word of attention"),
    ],
)
def test_a_bad_id_names_its_cause(words, cause):
    with pytest.raises(CaseError, match=cause):
        parse_case(f"attention-n2-heads4-q8-d8-{words}-fp16-bhsd")


@pytest.mark.parametrize(
    "word", ["kvheads", "kv", "dv", "window", "bias", "mask", "scale", "dropout"]
)
def test_the_example_for_a_word_without_its_value_can_be_copied(word):
    bare = f"attention-n2-heads2-q9-d16-{word}-fp16-bhsd"
    with pytest.raises(CaseError, match="write it like") as error:
        parse_case(bare)
    example = str(error.value).split("'")[-2]
    assert example in parse_case(bare.replace(f"-{word}-", f"-{example}-")).id.split("-")


@pytest.mark.parametrize("digits", [9, 400])
def test_an_absurd_head_size_is_named(digits):
    with pytest.raises(CaseError, match=r"'d9+' is past the limit"):
        parse_case(f"attention-n1-heads1-q1-d{'9' * digits}-fp16-bhsd")


def test_no_query_of_any_tier_is_left_without_a_key():
    for case in (case for case in cases("nightly") if case.logits < 2**17):
        (first, end), keys = case.key_range, np.arange(case.kv)
        sees = (first <= keys) & (keys < end) & case.is_live
        for own, lengths in zip(sees, case.lengths, strict=False):
            rule = (case.looks_back_only, case.causalend, case.window)
            assert (own[0] == visible(np.arange(case.q), case.kv, *lengths, *rule)).all(), case
        sees = sees & make_inputs(case, Fill.LEVEL, 0).get("mask", True)
        assert (sees.any(-1, keepdims=True) == case.is_live).all(), case


def test_the_standard_tier_has_both_sides_of_every_tile():
    keys = {case.kv for case in cases("standard")}
    assert {edge + step for edge in EDGES for step in (-1, 0, 1)} <= keys


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("key", [0, 1, 40_001, 65_534])
def test_one_key_of_65536_shows_whether_it_is_lost_or_leaks(key, dtype):
    case = parse_case(f"attention-n1-heads1-q2-kv65536-d8-causalend-{dtype}-bhsd")
    given = OPS["attention"].assignment(case, attention, 0)
    level, real = OPS["attention"].trials(replace(given, fills=(Fill.LEVEL, Fill.REAL)))
    mask = (np.arange(case.kv) != key) * np.ones((1, 1, 2, 1), bool)
    assert flawed(case, level, given.solve(**level.inputs)) == set()
    assert {"y", "dv"} <= flawed(case, level, given.solve(**level.inputs, mask=mask))
    assert "y" in flawed(case, level, given.solve(**level.inputs, causal=False))
    assert "y" not in flawed(case, real, given.solve(**real.inputs, causal=False))


@pytest.mark.parametrize("words", ["q1-kv1-d1", "q1-kv640-d64-scale1", "q40-d8-scale0.0001"])
def test_every_case_has_logits_far_up_and_far_down(words):
    case = parse_case(f"attention-n1-heads1-{words}-fp16-bhsd")
    for fill, shift in ((Fill.HIGH, 120), (Fill.LOW, -120)):
        inputs = {name: t.astype(float) for name, t in make_inputs(case, fill, 0).items()}
        assert abs(case.factor * inputs["q"] @ inputs["k"].mT - shift).max() < 10


def test_a_sampled_case_is_exact_for_the_whole_and_bounds_every_query(monkeypatch):
    monkeypatch.setattr(case_module, "MOST_LOGITS", 2**12)
    case = parse_case("attention-n1-heads2-kvheads1-q300-d8-causal-bias1x1-bf16-bhsd")
    assert effort(case).part == "one query in 64"
    for trial in trials_of(case, attention, 0):
        whole, solved = attention(**trial.inputs, **case.parameters), trial.inputs["dy"].any(-1)
        assert (solved[0, 0] != solved[0, 1]).any()
        assert flawed(case, trial, whole) == set()
        for value in (np.nan, 100):
            whole["y"][0, 0, np.flatnonzero(~solved[0, 0])[0]] = value
            assert flawed(case, trial, whole) == {"y"}


@pytest.mark.parametrize("words", ["n1-heads2-q30000", "n3-heads1-q8192-ragged", "n1-heads1-q2897"])
def test_a_sample_has_a_query_of_every_tile_and_both_at_the_edge_of_the_padding(words):
    case = parse_case(f"attention-{words}-d8-bf16-bhsd")
    for fill in case.fills:
        solved = make_inputs(case, fill, 0)["dy"].any(-1)
        assert 0 < solved.mean() < 0.51
        assert np.add.reduceat(solved, range(0, case.q, 64), axis=2).all()
        for own, (queries, _) in zip(solved, case.lengths, strict=True):
            assert own[:, queries - 1 : queries + 1].all()


def test_no_wrong_query_of_a_sampled_case_escapes_every_seed(monkeypatch):
    monkeypatch.setattr(case_module, "MOST_LOGITS", 2**10)
    case = parse_case("attention-n1-heads1-q64-d8-bf16-bhsd")
    assert effort(case).part == "one query in 4"
    escaped = set(range(case.q))
    for trial in (trial for seed in range(10) for trial in trials_of(case, attention, seed)):
        right = attention(**trial.inputs, **case.parameters)["y"]
        for query in [*escaped]:
            y = right + 0.25 * (np.arange(case.q) == query)[:, None]
            if trial.fill is not Fill.LEVEL and flawed(case, trial, {"y": y}):
                escaped.remove(query)
    assert escaped == set()


def test_32768_tokens_are_solved_in_little_memory():
    case = parse_case("attention-n1-heads1-q32768-d16-causal-bf16-bhsd")
    given = OPS["attention"].assignment(case, attention, 0)
    tracemalloc.start()
    (trial,) = OPS["attention"].trials(replace(given, fills=(Fill.LOW,)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**27
    assert trial.expected["dv"][0, 0].any(-1).all()


@pytest.mark.parametrize(("kept", "wrong"), [(0.75, set()), (0.7, {"dropout_rates"})])
def test_dropout_is_judged_on_the_mask_that_was_drawn_and_on_its_rate(kept, wrong):
    case = parse_case("attention-n2-heads2-q64-kv96-d8-dropout0.25-fp16-bhsd")
    trial, keep = trials_of(case, attention, 0)[1], np.random.default_rng(0).random((2, 2, 64, 96))
    results = attention(**trial.inputs, keep=keep < kept, **case.parameters)
    assert flawed(case, trial, results | {"keep": keep < kept}) == wrong


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda keep: keep & (np.arange(256) < 255),
        lambda keep: keep & (np.arange(128) < 127)[:, None],
        lambda keep: np.tile(keep[..., :64], 4),
        lambda keep: np.tile(keep[..., :16, :], (8, 1)),
    ],
    ids=["lost key", "lost query", "same in each tile of keys", "same in each tile of queries"],
)
def test_a_fault_cannot_hide_in_the_dropout_mask(spoilt):
    case = parse_case("attention-n1-heads2-q128-kv256-d8-dropout0.25-fp16-bhsd")
    trial = trials_of(case, attention, 0)[1]
    keep = spoilt(np.random.default_rng(0).random((1, 2, 128, 256)) < 0.75)
    results = attention(**trial.inputs, keep=keep, **case.parameters)
    assert flawed(case, trial, results | {"keep": keep}) == {"dropout_rates"}


def test_errors_of_float64_need_not_cancel_where_the_keys_do(suites):
    pytest.importorskip("tensorflow")
    case = "attention-n1-heads2-q64-d64-bias1x1-fp64-bhsd"
    run = suites("--backend", "tensorflow", "--device", "cpu", cases=[case], standin=False)
    assert [record["verdict"] for record in run.records] == ["pass"], run.output


def test_no_view_but_that_of_empty_rows_leaves_a_query_without_a_key():
    for words in ("ragged", "causal", "causalend-window3-ragged"):
        case = parse_case(f"attention-n3-heads2-q40-d8-mask3x1-{words}-fp16-bhsd")
        (first, end), keys = case.key_range, np.arange(case.kv)
        for view in OPS["attention"].views(case):
            mask = view.drawn(case, make_inputs(case, Fill.LEVEL, 0))["mask"].astype(bool)
            assert (mask & (first <= keys) & (keys < end)).any(-1).all(), view.name


def test_shrinking_drops_every_word_that_does_not_matter():
    case = parse_case(EVERYTHING.replace("kv36", "kv192"))
    smallest, _ = shrink(case, lambda case: case.kv % 128 == 64, 600, lambda line: None)
    assert smallest.id == "attention-n1-heads1-q1-kv64-d1-bf16-bshd"


def test_a_sweep_runs_every_plan_once_and_names_the_wrong_ones(suites):
    faults = {"bwd:7": "wrong", "fwd:1": "overruns"}
    run = suites(*DIRECT, "--engines", "all", cases=[PLAIN], faults=faults, gpu=True)
    usual, swept = run.records
    assert (usual["verdict"], usual["cudnn"]) == ("pass", True), run.output
    assert usual["share_of_bound"].keys() == {"y", "y_infer", "dq", "dk", "dv"}
    ran = {name: own["ran"] for name, own in swept["engines"].items()}
    assert ran == {"fwd": {"9": 2, "8": 2, "2": 1, "1": 1}, "bwd": {"6": 1, "7": 1}}
    found = {(own["engine"], own["kind"]) for own in swept["symptoms"]}
    assert found == {("bwd:7", "wrong-value"), ("fwd:1", "outside-buffer")}
    assert "--engine bwd:7" in run.output

    errata = invoke("errata", run.folder)
    assert "found-fwd-1" not in errata.stdout  # that would be a convolution's engine
    assert "Cannot block attention fwd:1" in errata.stderr


def test_every_word_reaches_the_frontend_in_any_memory(suites):
    masked = "attention-n3-heads2-q7-kv9-d8-causal-mask3x1-ragged-fp16-bhsd"
    options = ("--suite", "attention,memory", "--engines", "all")
    run = suites(*DIRECT, *options, cases=[EVERYTHING, masked], gpu=True)
    assert [record["verdict"] for record in run.records] == ["pass"] * 12, run.output
    assert {"dbias", "dropout_rates"} < run.records[0]["share_of_bound"].keys()


@pytest.mark.parametrize(
    ("faults", "verdict"), [({}, "unsupported"), ({"fwd:9": "wrong"}, "mismatch")]
)
def test_without_a_backward_pass_the_forward_one_is_still_judged(suites, faults, verdict):
    run = suites(*DIRECT, cases=["attention-n1-heads1-q1-d8-bf16-bhsd"], faults=faults, gpu=True)
    (record,) = run.records
    assert (record["verdict"], record["passes"]["fwd"]["cudnn"]) == (verdict, True), run.output
