"""Every known issue that ships, against a failure that a GPU really had and its near misses."""

import json

import pytest
from msgspec import convert
from msgspec.structs import replace

from cudnn_conformance.numerics.verdicts import Kind
from cudnn_conformance.records.known import KnownIssues
from cudnn_conformance.records.known_file import read_known_issues
from cudnn_conformance.records.reach import has_default_settings
from cudnn_conformance.records.symptoms import Symptom
from tests.folders import as_read, failed
from tests.runs import ROOT

ENTRIES = read_known_issues(ROOT / "suites/known_issues.toml")
LINES = (ROOT / "tests/logs/findings.jsonl").read_text().splitlines()
SEEN = {example["issue"]: example for example in map(json.loads, LINES)}
FRAMEWORKS = {"torch": "2.11.0", "jax": "0.11.2", "cupy": "14.2.0"}
WRONG = {Kind.WRONG_VALUE, Kind.NOT_FINITE}
GARBAGE = {*WRONG, Kind.UNWRITTEN}
# The defects that showed in more ways than one.
KINDS = {
    "cudnn-wgrad-uneven-padding": GARBAGE,
    "cudnn-compiled-gradients-channels-first": GARBAGE,
    "cudnn-fft-dgrad-uneven-padding": {*GARBAGE, Kind.OUTSIDE_BUFFER},
    "cudnn-compiled-engines-ignore-strides": {*GARBAGE, Kind.OUTSIDE_BUFFER},
    "cudnn-attention-one-query-dropout": WRONG,
    "cudnn-attention-dbias-overruns": {*WRONG, Kind.OUTSIDE_BUFFER, Kind.INPUT_CHANGED},
    "cudnn-attention-deterministic-overruns": {
        *(Kind.WRONG_VALUE, Kind.OUTSIDE_BUFFER, Kind.NOT_REPEATABLE)
    },
    "cudnn-fused-one-output-channels-first": GARBAGE,
    "cudnn-ctc-empty-labels": WRONG,
    "torch-ctc-gradient-past-the-length": WRONG,
    "torch-attention-stale-dy-strides": WRONG,
    "torch-attention-unaligned-tensors": WRONG,
    "torch-attention-float32-mask": WRONG,
}


def symptom_of(issue):
    return convert(SEEN[issue]["symptom"], Symptom)


def excuse(issue, *, beside=False, case=None, keras="3.16.0", **changes):
    """For that issue's failure with these changes, in its place or beside it."""
    test, seen = SEEN[issue]["test"], symptom_of(issue)
    symptoms = [seen] * beside + [replace(seen, **changes)]
    record = as_read(failed(**test | {"case": case or test["case"]}, symptoms=symptoms))
    versions = {"cudnn": SEEN[issue]["cudnn"], "framework": FRAMEWORKS[record.backend]}
    issues = KnownIssues(ENTRIES, {record.backend: versions | {"keras": keras}}, "9.0")
    return issues.annotated(record).known


@pytest.mark.parametrize("issue", [entry["id"] for entry in ENTRIES])
def test_an_issue_excuses_its_own_failure_and_no_other(issue):
    assert f"`{issue}`" in (ROOT / "docs/findings.md").read_text()
    assert excuse(issue) == issue
    seen = symptom_of(issue)
    others = [{"kind": kind} for kind in set(Kind) - KINDS.get(issue, {seen.kind})]
    others += [{"tensor": name} for name in ("x", "w", "db", "workspace") if seen.tensor]
    others += [{"engine": "wgrad:99"}] * bool(seen.tensor)
    others += [{"pass_name": None}] * bool(seen.pass_name)
    assert [c for c in others if excuse(issue, **c) or excuse(issue, beside=True, **c)] == []


def test_an_issue_that_default_settings_met_says_so():
    met = {issue for issue, seen in SEEN.items() if has_default_settings(failed(**seen["test"]))}
    assert met - {entry["id"] for entry in ENTRIES if entry["by_default"]} == set()


@pytest.mark.parametrize("neighbour", ["q", "k", "v", "bias", "y", "stats", "dy", "dq", "dbias"])
def test_an_overrun_is_the_same_defect_whatever_lies_behind_the_workspace(neighbour):
    issue = "cudnn-attention-dbias-overruns"
    assert excuse(issue, beside=True, tensor=neighbour) == issue


SMALL, STANDARD = "RNN_ALGO_PERSIST_STATIC_SMALL_H", "RNN_ALGO_STANDARD"
TANH, HALF = "cudnn-rnn-approximate-tanh", "cudnn-small-rnn-fp16"


@pytest.mark.parametrize(
    ("issue", "forward", "is_output_wrong", "changes", "is_excused"),
    [
        (TANH, SMALL, True, {}, True),
        (TANH, SMALL, False, {}, True),
        (TANH, SMALL, True, {"share_of_bound": 21}, False),
        (TANH, SMALL, True, {"kind": Kind.NOT_FINITE}, False),
        (TANH, SMALL, True, {"swept": True}, False),
        (TANH, STANDARD, False, {}, False),
        (HALF, SMALL, True, {}, True),
        (HALF, SMALL, False, {}, False),
        ("cudnn-small-rnn-reverse-gradients", SMALL, False, {}, False),
    ],
)
def test_a_forward_defect_reaches_another_algorithms_gradients(
    issue, forward, is_output_wrong, changes, is_excused
):
    seen = replace(symptom_of(issue), swept=False)
    output = replace(seen, pass_name="fwd", tensor="y", engine=f"fwd:{forward}")
    gradient = replace(seen, pass_name="bwd", tensor="dx", engine=f"dgrad:{STANDARD}", **changes)
    passes = {"fwd": {"cudnn": True, "calls": [{"operation": "fwd", "engine": forward}]}}
    symptoms = [output] * is_output_wrong + [gradient]
    record = as_read(failed(**SEEN[issue]["test"], symptoms=symptoms, passes=passes))
    issues = KnownIssues(ENTRIES, {record.backend: {"cudnn": "9.19.0"}}, "9.0")
    assert issues.annotated(record).symptoms[-1].known == (issue if is_excused else None)


def test_one_query_with_dropout_faults_on_ragged_lengths_too_but_was_never_wrong_there():
    case = "attention-n1-heads1-q1-kv257-d8-ragged-dropout0.5-bf16-bhsd"
    issue = "cudnn-attention-one-query-dropout"
    assert excuse(f"{issue}-faults", case=case) == f"{issue}-faults"
    assert excuse(issue, case=case) is None


NAN = {"kind": Kind.NOT_FINITE, "error": None}


@pytest.mark.parametrize(
    ("issue", "changes"),
    [
        ("cudnn-pointwise-wgrad-last-terms", {"error": 300}),
        ("cudnn-pointwise-wgrad-last-terms", NAN | {"tensor": "y", "pass_name": "fwd"}),
        (
            "cudnn-pointwise-wgrad-last-terms",
            {"case": "conv-n2-c64-k64-in64x64-kernel1x1-fp16-nhwc"},
        ),
        (
            "cudnn-grouped-wgrad-overruns",
            {"case": "conv-n7-c128-k128-in3-kernel3-pad4-groups32-fp16-nhwc"},
        ),
        ("cudnn-grouped-wgrad-overruns", {"reasons": ["cuDNN wrote 96 bytes before dw"]}),
        ("cudnn-depthwise-wgrad-half-sums", {"share_of_bound": None}),  # wrong on integers
        ("cudnn-fused-bias-half-unit", {"error": 1}),
        ("cudnn-ctc-empty-labels", {"case": "ctc-n5-t17-c6-labels3-ragged-zeroinf-fp32"}),
        ("torch-ctc-gradient-past-the-length", {"case": "ctc-n2-t17-c6-labels3-fp32"}),
        ("torch-ctc-impossible-costs-nothing", {"case": "ctc-n3-t11-c5-labels6-fp32"}),
        ("jax-int8-groups", {"case": "conv-n1-c8-k8-in1x1-kernel1x1-int8-nchw"}),
        ("keras-jax-lstm-go-backwards", {"keras": "3.17.0"}),
        ("cudnn-attention-half-tile-nan", {"case": "attention-n1-heads2-q640-d64-bf16-bhsd"}),
        ("cudnn-attention-half-tile-nan", {"reasons": ["dq (real fill) has 1 not finite"]}),
        ("cudnn-attention-half-tile-nan", {"engine": "bwd:7"}),
        (
            "cudnn-attention-half-tile-nan",
            {"case": "attention-n1-heads2-q576-d64-causal-bf16-bhsd"},
        ),
        (
            "cudnn-attention-wide-heads-nan",
            {"case": "attention-n1-heads2-q384-kv256-d192-dv128-bf16-bhsd"},
        ),
        ("cudnn-attention-one-query-nan", {"case": "attention-n2-heads2-q1-kv128-d64-bf16-bhsd"}),
        ("torch-attention-stale-dy-strides", {"reasons": ["dq (real fill) has 9 wrong"]}),
        (
            "jax-window-sees-the-future",
            {"case": "attention-n1-heads1-q8-d8-causal-window3-fp16-bshd"},
        ),
    ],
)
def test_an_issue_goes_no_further_than_its_evidence(issue, changes):
    assert excuse(issue, **changes) is None
