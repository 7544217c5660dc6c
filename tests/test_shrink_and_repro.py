import subprocess
import sys

import numpy as np
import pytest

from cudnn_conformance.host.files import ForeignFile
from cudnn_conformance.ops import parse_case
from cudnn_conformance.repro.folder import prepare_folder, save
from cudnn_conformance.runner.shrinking import shrink
from tests.runs import DIRECT, ROOT

BIG = "conv-n8-c12-k24-in20x18-kernel5x5-stride2x2-pad3x3-dilation2x1-groups3-bias-fp16-nhwc"
CONV = "conv-n2-c4-k6-in7x6-kernel3x3-pad1x1-fp32-nhwc"


@pytest.mark.parametrize(
    ("start", "fails", "smallest"),
    [
        (BIG, lambda c: True, "conv-n1-c1-k1-in1-kernel1-fp16-nhwc"),
        (BIG, lambda c: c.groups > 1 and c.n >= 5, "conv-n5-c2-k2-in1-kernel1-groups2-fp16-nhwc"),
        (BIG, lambda c: c.k % 8 == 0, "conv-n1-c1-k8-in1-kernel1-fp16-nhwc"),
        (
            "rnn-lstm-n4-t9-c8-h16-layers3-bidir-proj4-ragged-fp32",
            lambda c: c.bidir and c.t > 2,
            "rnn-lstm-n1-t3-c1-h1-bidir-fp32",
        ),
        (
            "bnorm-train-n7-c4-in13x17-eps0.001-fp32-nchw",
            lambda c: c.n > 1,
            "bnorm-train-n2-c1-in1-fp32-nchw",
        ),
    ],
)
def test_shrinking_reaches_the_smallest_case(start, fails, smallest):
    told = []
    assert shrink(parse_case(start), fails, 60, told.append) == (parse_case(smallest), True)
    assert told[-1].endswith(smallest)


def test_shrinking_reports_while_it_finds_nothing():
    told = []
    shrink(parse_case(BIG), lambda case: False, 60, told.append)
    assert told[:2] == [f"{tries} tried; the smallest is still {BIG}" for tries in (10, 20)]


def test_shrink_prints_the_smallest_id_that_fails_the_same_way(suites):
    faults = {"conv-n1-*": ["when", "case.k > 1", "raise"], "*": ["when", "case.k >= 3", "wrong"]}
    done = suites.command("shrink", BIG, faults=faults)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == "conv-n2-c1-k3-in1-kernel1-fp16-nhwc"
    assert "fails too: conv-n2-c1-k3-in1-kernel1-fp16-nhwc" in done.stderr


def test_shrink_does_not_slide_into_another_known_defect(suites, tmp_path):
    known = tmp_path / "known.toml"
    known.write_text('[[issue]]\nid = "few"\nreason = "Another defect."\ncase = { k = "<5" }')
    done = suites.command("shrink", CONV, "--known-issues", str(known), faults={"*": "wrong"})
    assert done.stdout.splitlines()[-1] == "conv-n1-c1-k5-in1-kernel1-fp32-nhwc", done.stderr


def test_shrink_says_so_when_the_case_passes(suites):
    done = suites.command("shrink", "--seed", "3", BIG)
    assert (done.returncode, done.stdout) == (1, "")
    assert "did not fail" in done.stderr


@pytest.mark.parametrize("task", ["shrink", "repro"])
def test_a_bad_id_gets_one_line(suites, task):
    done = suites.command(task, "conv-n1")
    assert (done.returncode, done.stdout) == (4, "")
    assert done.stderr.strip() == "ERROR: --case 'conv-n1': conv needs the word 'c', as in 'c8'"


def repro(suites, *options, faults):
    done = suites.command("repro", *options, *DIRECT, faults=faults, gpu=True)
    assert done.returncode == 0, done.stderr
    return done


def exit_code(suites, script, faults):
    environment = suites.environment(faults) | {"PYTHONPATH": f"{ROOT}:{ROOT}/tests/standins/site"}
    return subprocess.run([sys.executable, script], env=environment, capture_output=True).returncode


def test_a_script_keeps_the_engine_the_memory_and_the_culprit(suites):
    faults = {"dgrad:0": ["when", "x.address % 8 and x.bits.shape[0] == 2", "wrong"]}
    options = ("--engine", "dgrad:0", "--suite", "memory", "-k", "element")
    culprit = "conv-n3-c2-k2-in5-kernel1-bf16-nchw"
    done = repro(suites, "--case", culprit, CONV, *options, faults=faults)
    assert "The script shows the failure: FAILED: 1 of 336 elements of dx" in done.stderr
    assert done.stdout.index("(3, 2, 1, 5)") < done.stdout.index("(2, 4, 7, 6)")
    (script := suites.scratch / "repro.py").write_text(done.stdout)
    assert exit_code(suites, script, {"dgrad:5": "wrong", "fwd:0": "wrong"}) == 0


def test_what_only_the_exact_inputs_show_needs_a_folder(suites):
    faults, folder = {"dgrad:0": "drops nan"}, suites.scratch / "bug"
    options = (CONV, "--engine", "dgrad:0", "--suite", "memory", "-k", "non-finite")
    told = repro(suites, *options, faults=faults).stderr
    assert "does not show the failure" in told
    assert "-o DIR" in told

    done = repro(suites, *options, "-o", "bug", faults=faults)
    assert done.stdout == "bug/repro.py\n"
    assert "The script shows the failure" in done.stderr
    assert exit_code(suites, folder / "repro.py", {}) == 0


def test_a_folder_is_new_empty_or_repros_own(suites):
    (folder := suites.scratch / "bug").mkdir()
    prepare_folder(folder)
    save(folder, '"""Written by cudnn-conformance."""', {"input_x": np.ones(1)})
    prepare_folder(folder)
    (folder / "repro.py").write_text("mine")
    with pytest.raises(ForeignFile):
        prepare_folder(folder)
    done = suites.command("repro", CONV, "-o", ".")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "did not write" in done.stderr
