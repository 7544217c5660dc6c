"""Another interpreter, and another cuDNN."""

import venv
from pathlib import Path

import numpy as np
import pytest

from tests.runs import ROOT
from tests.standins.libraries import libraries, needs_a_compiler

CONV = "conv-n2-c4-k6-in7x6-kernel3x3-fp32-nchw"
DIRECT = ("-p", "tests.standins.direct")


def test_a_backend_runs_under_its_own_interpreter(suites, tmp_path):
    """There, and not here, `cupy` is the stand-in."""
    venv.create(tmp_path / "other", symlinks=True)
    (site,) = (tmp_path / "other/lib").glob("*/site-packages")
    folders = [Path(np.__file__).parents[1], ROOT, ROOT / "tests/standins/site"]
    (site / "lent.pth").write_text("".join(f"{folder}\n" for folder in folders))
    (site / "sitecustomize.py").write_text(
        "import platform\nplatform.python_version = lambda: '3.99'"
    )

    options = ("-p", "tests.standins.direct", "--python", f"cupy={tmp_path / 'other'}")
    run = suites(*options, cases=[CONV], faults={"dgrad:5": "wrong"}, gpu=True)
    frameworks = run.description["environment"]["frameworks"]
    assert frameworks["cupy"]["python"] == "3.99" != frameworks["standin"]["python"]
    assert {r["backend"]: r["verdict"] for r in run.records} == {
        "standin": "pass",
        "cupy": "mismatch",
    }
    assert f"--python cupy={tmp_path}/other/bin/python" in run.output


@needs_a_compiler
def test_a_framework_that_refuses_the_library_is_left_out_and_the_run_fails(suites, tmp_path):
    lib = libraries(tmp_path / "candidate")
    options = (*DIRECT, "--cudnn", tmp_path / "candidate")
    run = suites(
        *options, cases=[CONV], faults={"start": "raise", "path": f"{lib}/libcudnn.so.9"}, gpu=True
    )
    assert (run.code, [record["backend"] for record in run.records]) == (1, ["cupy"]), run.output
    assert "standin was left out: it refuses this cuDNN: RuntimeError: cuDNN version" in run.output
    assert (
        "standin was left out"
        in suites.command("gate", *[str(run.folder)] * 2, standin=False).stdout
    )


@needs_a_compiler
def test_a_backend_that_takes_another_library_is_found_out(suites, tmp_path):
    run = suites("--cudnn", libraries(tmp_path / "candidate"), cases=[CONV], gpu=True)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "it took /pretend/libcudnn.so.9 instead" in run.output


@needs_a_compiler
def test_a_mix_of_versions_is_reported_as_that(suites, tmp_path, monkeypatch):
    mixed, whole = libraries(tmp_path / "mixed", version_check=1002), libraries(tmp_path / "whole")
    told = "a mix of versions: libcudnn_cnn says CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"
    assert told in suites("--cudnn", mixed, gpu=True).output
    monkeypatch.setenv("LD_PRELOAD", str(mixed / "libcudnn_ops.so.9"))
    assert "another libcudnn_ops.so.9 came first" in suites("--cudnn", whole, gpu=True).output
    (whole / "libcudnn_adv.so.9").unlink()
    assert "lacks libcudnn_adv.so.9" in suites("--cudnn", whole, gpu=True).output
