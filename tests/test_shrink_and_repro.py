import subprocess
import sys

import pytest

from cudnn_conformance.ops import parse_case
from cudnn_conformance.runner.shrinking import shrink

BIG = "conv-n8-c12-k24-in20x18-kernel5x5-stride2x2-pad3x3-dilation2x1-groups3-bias-fp16-nhwc"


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
    assert shrink(parse_case(start), fails, seconds=60) == (parse_case(smallest), True)


def test_shrink_prints_the_smallest_id_that_fails_the_same_way(suites):
    faults = {"conv-n1-*": ["when", "case.k > 1", "raise"], "*": ["when", "case.k >= 3", "wrong"]}
    done = suites.command("shrink", BIG, faults=faults)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == "conv-n2-c1-k3-in1-kernel1-fp16-nhwc"


def test_shrink_says_so_when_the_case_passes(suites):
    done = suites.command("shrink", "--seed", "3", BIG)
    assert (done.returncode, done.stdout) == (1, "")
    assert "did not fail" in done.stderr


@pytest.mark.parametrize("task", ["shrink", "repro"])
def test_a_bad_id_gets_one_line(suites, task):
    done = suites.command(task, "conv-n1")
    assert (done.returncode, done.stdout) == (4, "")
    assert done.stderr.strip() == "ERROR: --case 'conv-n1': conv needs the word 'c', as in 'c8'"


def test_repro_prints_a_script_that_runs_and_carries_the_environment(suites):
    pytest.importorskip("jax")
    done = suites.command("repro", BIG, "--backend", "jax", "--device", "cpu", standin=False)
    assert done.returncode == 0, done.stderr
    assert "\n# jax 0." in done.stdout
    script = suites.scratch / "script.py"
    script.write_text(done.stdout)
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, f"PASSED {BIG}\n")
