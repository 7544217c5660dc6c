"""What is said of known defects: by `explain`, `import`, `errata` and a run's summary."""

import json
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from benchmarks.remedies.runs import TRIALS
from cudnn_conformance.host import gpus
from cudnn_conformance.ops import parse_case
from cudnn_conformance.records.concerns import issues_of, shape_issues_of
from tests.folders import invoke
from tests.runs import convs_numbered
from tests.test_import import command, snippet
from tests.test_shipped_issues import ENTRIES, SEEN

POINTWISE = "cudnn-pointwise-wgrad-last-terms"
DEEPLAB = "conv-n2-c64-k64-in65x65-kernel1x1-fp16-nhwc"


@pytest.mark.skipif(not (find_spec("torch") and find_spec("jax")), reason="needs torch and jax")
def test_every_shipped_issue_has_a_remedy_with_its_trial():
    from benchmarks.remedies import in_jax, in_torch

    assert all({"remedy", "by_default"} <= entry.keys() for entry in ENTRIES)
    curable = {entry["id"] for entry in ENTRIES if entry["remedy"] != "None is known."}
    assert curable == {*TRIALS, *in_torch.PROGRAMS, *in_jax.PROGRAMS}


def test_each_issue_is_found_from_the_case_that_showed_it():
    for issue, seen in SEEN.items():
        if seen["test"]["suite"] != "dispatch":
            assert issue in [e["id"] for e in issues_of(parse_case(seen["test"]["case"]), ENTRIES)]


@pytest.mark.parametrize(
    "case",
    [
        "conv-n8-c64-k256-in56x56-kernel1x1-stride2-fp16-nhwc",
        "conv-n8-c3-k64-in224x224-kernel7x7-stride2-pad3-tf32-nchw",
        "bnorm-train-n8-c64-in56x56-fp16-nhwc",
        "attention-n8-heads12-q197-d64-bf16-bshd",
        "attention-n1-heads2-q576-d64-causal-bf16-bhsd",
    ],
)
def test_an_ordinary_layer_gets_no_hint(case):
    assert shape_issues_of(parse_case(case), ENTRIES) == []


def test_explain_takes_a_case_or_an_issue():
    of_the_issue = invoke("explain", f" {POINTWISE.upper()}").stdout
    assert "Default settings meet it." in of_the_issue
    assert "Remedy: Block the engine with an errata file." in of_the_issue
    likely, _, others = invoke("explain", DEEPLAB).stdout.partition("need more than this shape")
    assert (of_the_issue in likely, "cudnn-compiled-engines" in others) == (True, True)
    assert "rnn" not in others
    assert "No known defect" in invoke("explain", "ctc-n2-t9-c4-labels2-fp32").stdout


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("cudnn-pointwise-wgrad-last-term", f"did you mean '{POINTWISE}'?"),
        ("cudnn-attention-half-tile-nun", "did you mean 'cudnn-attention-half-tile-nan'?"),
        ("conv-n2-c3", "conv-n2-c3: "),
        ("gone.keras", "No such file"),
    ],
)
def test_explain_refuses_what_is_neither(text, told):
    result = invoke("explain", text)
    assert (result.exit_code, told in result.stderr) == (2, True), result.output


def test_import_says_when_a_shape_is_that_of_a_defect():
    error = snippet([2, 64, 65, 65], 64, 1, 1).replace("torch.float,", "torch.half,")
    done = command("-", stdin=error.replace(".float()", ".half()").encode())
    assert f"The known defect {POINTWISE} (cuDNN 9.19, sm_90) can affect conv-n2-c64" in str(done)


@pytest.mark.parametrize(
    ("version", "capability", "engines"),
    [
        ("9.19.0", "9.0", {2, 7, 9, 61, 62, 70, 71, 78}),
        ("9.14.0", "9.0", {7, 73}),
        ("9.19.0", "8.0", set()),
    ],
)
def test_errata_without_a_run_has_the_rules_for_this_machine(
    monkeypatch, version, capability, engines
):
    monkeypatch.setattr(
        gpus, "visible_gpu", lambda: SimpleNamespace(capability=capability, model="")
    )
    errata = import_module("cudnn_conformance.cli.errata")
    monkeypatch.setattr(errata, "identity_of", lambda folder: SimpleNamespace(version=version))
    result = invoke("errata")
    assert {rule["engine"] for rule in json.loads(result.stdout)["rules"]} == {23, *engines}
    assert ("No known issue" in result.stderr) == (not engines)


def test_a_green_run_names_the_defects_that_default_settings_met(suites, tmp_path):
    (case,) = convs_numbered(1)
    entry = f'[[issue]]\nid = "mine"\nreason = "It errs."\nremedy = "Pad it."\nname = "{case}"\n'
    (tmp_path / "issues.toml").write_text(entry)
    line = "Default settings met mine (standin, 1 test): It errs. Remedy: Pad it.\n"
    for options, is_told in (((), True), (("--select", "find"), False)):
        options = (*options, "--known-issues", tmp_path / "issues.toml")
        run = suites(*options, cases=[case], faults={case: "wrong"}, gpu=True)
        assert (run.code, line in run.output) == (0, is_told)
