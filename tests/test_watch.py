"""`watch` on the CPU's kernels, sound and with planted faults, and what takes its saved calls."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.folders import invoke
from tests.runs import ROOT

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")

PROGRAM = [sys.executable, "-W", "ignore", str(ROOT / "tests/standins/watched_program.py")]
FAULTY = ROOT / "tests/standins/faulty_site"
PAST_30 = "conv-n4-c3-k5-in9x8-kernel3x3-fp32-nchw-y-not-finite"
LOST_TERM = "conv-n7-c2-k3-in6x6-kernel1x1-fp32-nchw-dw-wrong-value"
ONCE = "conv-n11-c2-k3-in6x6-kernel1x1-fp32-nchw-y-not-finite"
RAISES = "conv-n13-c2-k3-in6x6-kernel1x1-fp32-nchw-error"
ON_A_VIEW = "attention-n7-heads2-q10-d8-fp32-bshd-dk-wrong-value"
OTHERS = (
    "attention-n7-heads2-q10-d8-bias1x1-fp32-bshd-dk-wrong-value",
    "bnorm-train-n7-c2-in1-fp32-nchw-new_var-wrong-value",
    "conv-n1-c1-k1-in3-kernel1-fp16-nchw-y-not-finite",
)


@dataclass
class Watched:
    done: subprocess.CompletedProcess
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "watch.json").read_text())


def run(*command, faulty=False, cwd=ROOT):
    path = os.pathsep.join(map(str, [ROOT, *[FAULTY] * faulty]))
    variables = os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": "", "HOME": str(cwd)}
    return subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True)


def command(*words, **keys):
    return run(sys.executable, "-m", "cudnn_conformance", *map(str, words), **keys)


def watched(folder, *program, options=(), faulty=False):
    return Watched(command("watch", "-o", folder, *options, "--", *program, faulty=faulty), folder)


def test_a_sound_program_stays_its_own_and_nothing_is_found(tmp_path):
    program = [*PROGRAM, "as_on_a_gpu", "every_op", "overflowing", "poisoned", "overwriting"]
    program += ["unobserved", "compiled", "3"]
    plain, watch = run(*program), watched(tmp_path, *program)
    assert (watch.done.returncode, watch.done.stdout) == (3, plain.stdout)
    assert all(line.startswith(("watch: ", "  ")) for line in watch.done.stderr.splitlines())
    assert "cuDNN was NOT watched, only the CPU's kernels" in watch.done.stderr

    calls = watch.summary["calls"]
    assert (watch.summary["bad_calls"], calls["bad"], calls["unwatched"]) == ([], 0, 0)
    assert (calls["overflow"], calls["unexplained"]) == (4, 1)
    assert "not finite; first in x of conv-n2-c3-k4-in5x5" in watch.done.stderr
    assert "its inputs may have changed" in watch.done.stderr
    assert "known defect cudnn-attention-half-tile-nan" in watch.done.stderr
    ops = {case.partition("-")[0] for case in watch.summary["cases"]}
    assert ops == {"conv", "convtranspose", "bnorm", "attention", "gridsample", "ctc"}


def test_each_kind_of_fault_is_saved_and_fails_again(tmp_path):
    """In one test, as each process takes seconds to import PyTorch."""
    watch = watched(
        tmp_path / "calls", *PROGRAM, "as_on_a_gpu", "in_children", "planted", faulty=True
    )
    assert (watch.done.returncode, watch.done.stdout.splitlines()[0]) == (
        0,
        "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
    )
    assert {*watch.summary["bad_calls"]} == {PAST_30, LOST_TERM, ONCE, RAISES, ON_A_VIEW, *OTHERS}
    assert watch.summary["processes_cut_off"] == 1
    assert "the same call was then right" in watch.done.stderr
    assert "The folder holds your program's data." in watch.done.stderr
    assert (watch.folder / PAST_30).stat().st_mode & 0o077 == 0
    assert np.load(watch.folder / PAST_30 / "repro.npz")["input_x"][2, 1, 6, 5] == 31

    for name, words in ((ON_A_VIEW, "FAILED: 8 of 1120 elements of dk"), (RAISES, "cuDNN error")):
        script = watch.folder / name / "repro.py"
        assert script.read_text().count("\n") < 60
        assert words in run(sys.executable, script, faulty=True).stderr
    assert run(sys.executable, watch.folder / LOST_TERM / "repro.py").stdout == "PASSED\n"

    def on_the_call(task, name, *words):
        options = ["--tensors", watch.folder / name, "--backend", "torch", *words]
        return command(task, *options, faulty=True, cwd=tmp_path)

    smallest = on_the_call("shrink", PAST_30).stdout.strip()
    values = np.load(watch.folder / f"{PAST_30}-shrunk/repro.npz")["input_x"]
    assert (smallest, values.ravel().tolist()) == ("conv-n1-c1-k1-in1-kernel1-fp32-nchw", [31])
    assert "The script shows the failure" in on_the_call("repro", ON_A_VIEW, "-o", "bug").stderr


def test_past_the_limit_of_disk_a_call_is_cut_or_saved_without_its_values(tmp_path):
    room = ["--disk", (2**16 + 8000) / 2**30, "--every", "1"]
    watch = watched(tmp_path, *PROGRAM, "growing", "planted", options=room, faulty=True)
    saved = {
        name: json.loads((tmp_path / name / "call.json").read_text())
        for name in watch.summary["bad_calls"]
    }
    assert saved[PAST_30]["case"] == "conv-n2-c3-k5-in9x8-kernel3x3-fp32-nchw"
    assert saved[ON_A_VIEW]["without_values"] == "they are past the limit of disk"
    assert sum(file.stat().st_size for file in tmp_path.glob("*/*.npz")) < 2**16 + 8000
    assert watch.summary["calls"]["recomputed"] == watch.summary["calls"]["watched"] - 1


@pytest.mark.parametrize(
    ("program", "code"), [([sys.executable, "-c", "exit(4)"], 4), (["sh", "-c", "kill $$"], 143)]
)
def test_a_program_without_pytorch_is_not_called_sound(tmp_path, program, code):
    watch = watched(tmp_path, *program)
    assert (watch.done.returncode, watch.summary["device"]) == (code, None)
    assert "NOTHING was watched" in watch.done.stderr


def test_a_folder_with_other_files_is_refused_before_the_program_starts(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = invoke("watch", "-o", tmp_path, "--", "touch", tmp_path / "ran")
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["notes.txt"])
    assert "is not empty" in result.stderr
