import subprocess
import sys

import pytest

from cudnn_conformance import __version__
from tests.folders import invoke
from tests.runs import ROOT, convs_numbered

(CASE,) = convs_numbered(1)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--tier", "huge"], "--tier: 'huge' is not one of smoke, standard, nightly"),
        (["--device", "tpu"], "--device: 'tpu' is not one of"),
        (["--device", "gpu"], "--device gpu: no NVIDIA driver is installed"),
        (["--backend", "standin,caffe"], "--backend: 'caffe' is not one of"),
        (["--case-timeout", "nan"], "--case-timeout: 'nan' is not a number above 0"),
        (["--seed=-1"], "--seed: '-1' is not a whole number"),
        (["--case", "conv-n1-c3-k4-in5-kernel3-groups2-fp32-nchw"], "'c3' is not divisible"),
        (["--repeat", "0"], "--repeat: '0' is not a whole number from 1"),
        (["--soak", "1", "-n", "2"], "--soak takes up the GPU's memory"),
        (["--known-issues", "README.md"], "--known-issues README.md: "),
        (["--cases", "absent.txt"], "absent.txt: No such file"),
        (["--select", "best"], "--select: 'best' is not one of get, find"),
        (["--fuzz", "1000000"], "--fuzz: '1000000' is not a whole number from 1 to 200,000"),
        (["--suite", "conv,speeed"], "--suite: 'speeed' is not one of"),
        (["--engines", "all"], "--engines runs through cupy, which is not installed"),
        (["--engines", "all", "--engine", "fwd:0"], "give only one"),
        (["--engine", "7"], "--engine: '7' is not PASS:ID"),
        (["--engine", "grad:7"], "engine 7 does fwd or dgrad or wgrad or fused or bwd, not 'grad'"),
        (["--engine", "dgrad:fft"], "did you mean CONVOLUTION_BWD_DATA_ALGO_FFT?"),
        (["--engine", "fwd:0", "--soak", "1"], "--soak takes none of"),
        (["--speed", "-n", "2"], "--speed needs the GPU to itself"),
        (["--speed", "--repeat", "2"], "--speed takes none of"),
        (["--shard", "0/4"], "--shard: '0' is not a whole number from 1 to 4"),
        (["--every-gpu"], "--every-gpu: there is no GPU"),
        (["--cudnn", "docs"], "--cudnn: docs has no libcudnn.so.9"),
        (["--python", "standin"], "is not BACKEND=PATH"),
        (["--python", "standin=docs"], "docs is no interpreter"),
        (["--python", "standin=/bin/true"], "does not answer as Python does"),
        (["--python", f"standin={sys.executable}"], "standin is not installed for"),
        (["--report-dir", "README.md"], "README.md is a file"),
    ],
)
def test_a_bad_option_gets_one_line_before_anything_runs(suites, options, told):
    run = suites(*options)
    (line,) = run.output.strip().splitlines()
    assert told in line
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert not suites.worker_pids
    assert not run.folder.exists()


def test_a_named_backend_that_cannot_run_ends_the_run(suites):
    run = suites("--backend", "cupy", "--device", "cpu", standin=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "cupy" in run.output


def test_an_earlier_run_is_never_overwritten(suites):
    first = suites(cases=[CASE])
    second = suites("--report-dir", first.folder, cases=[CASE])
    assert "already holds a run" in second.output
    assert len(first.records) == 1


def test_a_case_file_in_another_project_is_only_read(suites, tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit('loaded the wrong conftest')")
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    (tmp_path / "cases.txt").write_text(f"{CASE}\n{CASE.upper()}\nrnn-gru-n1-t2-c3-h4-fp64\n")
    run = suites("--cases", tmp_path / "cases.txt", cases=[CASE])
    assert [record["case"] for record in run.records] == [CASE, "rnn-gru-n1-t2-c3-h4-fp64"]
    assert "collected 2 items" in run.output
    assert "2 passed in" in run.output


def test_k_takes_a_whole_id(suites):
    case = "convtranspose-n1-c3-k3-in1x1-kernel6x2-stride2x2-pad0+1x0+1-fp32-nchw"
    run = suites("--tier", "smoke", "-k", case)
    assert [(record["case"], record["origin"]) for record in run.records] == [(case, "tier")]
    assert run.description["finished"]


def test_the_pytest_process_imports_no_framework(tmp_path):
    program = f"""
import sys, pytest
code = pytest.main(["suites", "--device=cpu", "--backend=jax", "--case={CASE}", sys.argv[1]])
sys.exit(code or sorted({{"torch", "jax", "tensorflow", "cupy"}} & set(sys.modules)) or 0)
"""
    pytest.importorskip("jax")
    command = [sys.executable, "-c", program, f"--report-dir={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_help_of_run_has_our_options_and_not_pytests():
    text = invoke("run", "--help").stdout
    assert all(f"  {flag}" in text for flag in ("--case ID", "--engines", "--shard I/N"))
    assert "--conformance" not in text
    assert len(text.splitlines()) < 70


def test_the_version_is_printed():
    assert invoke("--version").stdout == f"cudnn-conformance {__version__}\n"
