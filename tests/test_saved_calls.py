"""`--tensors`, and the bounds on a program's own values."""

import json

import numpy as np
import pytest

from cudnn_conformance.cases.placements import Placement
from cudnn_conformance.numerics import Fill, comparisons
from cudnn_conformance.numerics.results import nothing_more
from cudnn_conformance.ops import OPS, make_inputs, parse_case
from cudnn_conformance.ops.given import given_trial
from cudnn_conformance.ops.saved_calls import SavedCall, read_call, write_call
from suites.references import REFERENCES
from tests.folders import invoke

CONV = "conv-n2-c2-k3-in5x4-kernel2x2-fp32-nchw"
CTC = "ctc-n2-t6-c4-labels2-ragged-fp32"
LABELS = {"lengths": np.array([4, 6]), "counts": np.array([2, 1]), "labels": np.array([1, 1, 3])}


def saved(folder, case=CONV, own=None):
    case = parse_case(case).with_own(own or {})
    folder.mkdir()
    write_call(folder, SavedCall(case, make_inputs(case, Fill.REAL, 1), {}, None, {}), {})
    return folder


@pytest.mark.parametrize("op", sorted(OPS.keys() - {"pool"}))
def test_on_given_values_a_rounded_answer_passes_and_one_wrong_element_does_not(op):
    case = parse_case(OPS[op].canary)
    trial = given_trial(case, REFERENCES[op], make_inputs(case, Fill.REAL, 0))
    for name, right in trial.expected.items():
        spoilt = right.copy()
        spoilt.flat[abs(right).argmax()] *= 1.5
        for values, is_wrong in ((right, False), (spoilt, True)):
            results = {name: case.storage(name).rounded(values)}
            ((_, comparison, _),) = comparisons(case, trial, results, nothing_more)
            assert bool(comparison.flaws) == is_wrong, name


def test_nothing_is_promised_of_an_element_that_overflows():
    case = parse_case("conv-n1-c1-k1-in2-kernel1-fp16-nchw")
    values = {
        "x": np.array([[[300.0, 1]]]),
        "w": np.full((1, 1, 1), 300.0),
        "dy": np.ones((1, 1, 2)),
    }
    assert np.isinf(given_trial(case, REFERENCES["conv"], values).bounds["y"]).tolist() == [
        [[True, False]]
    ]


def test_no_known_issue_excuses_a_saved_call(suites, tmp_path):
    (tmp_path / "issues.toml").write_text('[[issue]]\nid = "all"\nreason = "r"\nsuite = "conv"\n')
    options = ("--tensors", saved(tmp_path / "call"), "--known-issues", tmp_path / "issues.toml")
    run = suites(*options, faults={CONV: "wrong"}, gpu=True)
    (record,) = run.records
    assert (run.code, record["variant"], record["known"]) == (1, "tensors", None)
    assert f"--tensors {tmp_path}/call --backend standin" in record["rerun"]


def test_a_loss_keeps_its_own_labels(tmp_path):
    case = read_call(saved(tmp_path / "call", CTC, LABELS)).case
    assert case.parameters["targets"] == ((1, 1), (3,)) != parse_case(CTC).targets
    assert case.lengths == (4, 6)


def test_a_smaller_view_keeps_its_order_and_the_alignment_of_its_gaps():
    rows_of_68 = Placement((68 * 8, 0, 68, 1), offset=3)
    assert rows_of_68.refitted((2, 4, 8, 64), (1, 2, 2, 16)) == Placement((40, 0, 20, 1), offset=3)


def edit_json(folder, **keys):
    call = folder / "call.json"
    call.write_text(json.dumps(json.loads(call.read_text()) | keys))


def edit_arrays(folder, **arrays):
    np.savez(folder / "repro.npz", **dict(np.load(folder / "repro.npz")) | arrays)


HUGE = "conv-n4096-c64-k64-in56x56-kernel3x3-fp16-nchw"
BACKWARDS = {"x": {"strides": [-1, 1, 1], "offset": 0, "is_wide": False}}


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda call: (call / "call.json").write_text("[1"), "call.json is damaged"),
        (lambda call: edit_json(call, views=BACKWARDS), "call.json is damaged"),
        (lambda call: edit_json(call, format=2), "it has the format 2"),
        (lambda call: edit_json(call, case=HUGE), "too large for the reference"),
        (lambda call: (call / "repro.npz").unlink(), f"it has no values; --case {CTC}"),
        (lambda call: (call / "repro.npz").write_bytes(b"PK\3\4"), "repro.npz is damaged"),
        (lambda call: edit_arrays(call, input_x=np.ones(3)), "x in repro.npz is not an array"),
        (lambda call: edit_arrays(call, own_labels=np.array([1, 1, 4])), "labels do not fit"),
    ],
)
def test_a_damaged_call_gets_one_line(suites, tmp_path, damage, told):
    damage(saved(tmp_path / "call", CTC, LABELS))
    run = suites("--tensors", tmp_path / "call")
    assert (run.code, told in run.output) == (4, True), run.output


def test_the_options_that_a_saved_call_excludes_are_named(suites, tmp_path):
    call = saved(tmp_path / "call")
    assert f"name one, such as {call}" in suites("--tensors", tmp_path).output
    assert "takes no --engines" in suites("--tensors", call, "--engines", "all").output
    for words, told in (
        (["shrink"], "needs a case's ID, or --tensors"),
        (["shrink", CONV, "--tensors", call], "and not both"),
        (["repro", "--tensors", call], "name a folder with -o"),
    ):
        assert told in invoke(*words, "--backend", "torch").stderr
