"""`upgrade`, on a stand-in backend and on libraries that only know their version."""

import json
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cudnn_conformance.upgrade.trial import upgrade
from cudnn_conformance.upgrade.trial.progress import time_left
from cudnn_conformance.upgrade.trial.sides import Finder
from tests.folders import invoke
from tests.runs import ROOT, convs_numbered
from tests.standins.libraries import libraries, needs_a_compiler, wheel

pytestmark = needs_a_compiler

STANDIN = ["-p", "tests.standins.plugin", "--backend", "standin", "-n", "0"]
CASES = convs_numbered(2)
LOGGING = [sys.executable, str(ROOT / "tests/standins/logging_program.py")]
SKIP = "PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK"


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """9.22 is installed, and pip can find 9.19, which is what the stand-in backend logs."""
    folder = tmp_path_factory.mktemp("libraries")
    libraries(folder / "installed", version=92200, cuda=12)
    libraries(folder / "other family", version=92300)
    wheel(libraries(folder / "older", cuda=12), folder, "nvidia-cudnn-cu12", "9.19.0.56")
    return folder


@pytest.fixture
def machine(suites, shelf, tmp_path, monkeypatch):
    gpu = SimpleNamespace(driver="580")
    monkeypatch.setattr(upgrade, "visible_gpu", lambda: gpu)

    def run(*words, faults=None, driver=None):
        variables = suites.command_environment(faults, gpu=True) | {
            "LD_LIBRARY_PATH": str(shelf / "installed/nvidia/cudnn/lib"),
            "STANDIN_DRIVER": driver or gpu.driver,
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            **{"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(shelf)},
        }
        return invoke("upgrade", words[0], "-o", tmp_path / "out", *words[1:], env=variables)

    return SimpleNamespace(run=run, gpu=gpu, folder=tmp_path / "out")


def test_a_version_is_fetched_and_judged_on_the_captured_program(machine, tmp_path):
    library = tmp_path / "cache/cudnn-conformance/libraries/9.19-cu12/nvidia/cudnn/lib"
    on_the_candidate = f"'{SKIP}' in __import__('os').environ"
    faults = {"conv-n2-c8-k8-in1x1-*": ["when", on_the_candidate, "wrong"]}
    # As PyTorch gives attention only to some versions.
    program = [
        *LOGGING,
        "torch.log",
        "!'9.19-cu12' in os.getenv('LD_PRELOAD', '') or log.truncate(0)",
    ]
    faults["path"] = f"{library}/libcudnn.so.9"
    result = machine.run("9.19", *STANDIN, "-k", "not ctc", "--", *program, faults=faults)

    assert result.exit_code == 1, result.output
    assert "Fetching cuDNN 9.19 for CUDA 12" in result.stderr
    assert f"so 9.19.0 runs with {SKIP}=1" in result.stderr
    assert "[4/4] baseline, timings: 10 of 10 tests" in result.stderr
    assert "Wrong on the baseline: none.\n  Wrong on the candidate: 1 call, of" in result.stdout
    assert "cuDNN's time in standin" in result.stdout
    verdict = json.loads((machine.folder / "gate.json").read_text())
    rules = json.loads((machine.folder / "errata.json").read_text())["rules"]
    assert [f"dgrad:{rules[-1]['engine']}"] == verdict["errata"]
    assert len([*library.glob("libcudnn_*.so.9.19.0")]) == 7
    assert "<h1>Regression</h1>" in (machine.folder / "report.html").read_text()
    assert "already holds a verdict" in machine.run("9.19").stderr


def test_a_driver_is_judged_in_two_steps_of_one_command(machine):
    words = ["driver", *STANDIN, "--no-timings", "--case", CASES[0], "--case", CASES[1]]
    first = machine.run(*words)
    assert (first.exit_code, "Install the driver and reboot" in first.stderr) == (2, True)
    assert "the driver is still 580" in machine.run(*words).stderr
    machine.gpu.driver = "590"
    assert "was begun with the options" in machine.run(*words, "--seed", "1").stderr
    broken = machine.run(*words, faults={"start": "raise"})
    assert (broken.exit_code, "cuDNN version incompatibility" in broken.stderr) == (2, True)

    failing = machine.run(*words, "--", *LOGGING, "!exit(3)")
    assert failing.exit_code == 2
    assert "Missing evidence\n  the program exited with status 3 on the candidate" in failing.stdout
    assert "Tested: 100%" in failing.stdout
    assert "nothing has changed since the baseline" in machine.run(*words, driver="580").stderr
    assert machine.run(*words, faults={CASES[0]: "wrong"}).exit_code == 1


def test_another_environment_runs_its_own_frameworks_and_its_own_python(tmp_path):
    venv.create(tmp_path / "new", symlinks=True)
    (site,) = (tmp_path / "new/lib").glob("*/site-packages")
    (site / "numpy").symlink_to(Path(np.__file__).parent)
    (site / "jax.py").touch()
    _, side = Finder(print).sides(None, str(tmp_path / "new"))
    python = str(tmp_path / "new/bin/python")
    assert side.options(side.backends) == [f"--python=jax={python}"]
    command, variables = side.program([sys.executable, "train.py"])
    assert (command, variables["PATH"].split(":")[0]) == ([python, "train.py"], python[:-7])


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["9.22"], "cuDNN 9.22.0 is the installed library already"),
        (["V9.22.0.52"], "is the installed library already"),
        (["{}/installed"], "is the installed library already"),
        (["9.19", "--baseline", "{}/older"], "cuDNN 9.19.0 is the baseline already"),
        (["{}/other family"], "is for CUDA 13, and the installed cuDNN for 12"),
        ([sys.executable], "is the baseline's own Python environment"),
        (["9.99"], "pip could not fetch nvidia-cudnn-cu12 9.99"),
        (["8.9"], "only cuDNN 9"),
        (["newest"], "'newest' does not exist. Name a version such as"),
        (["9.19", "--cudnn", "x"], "upgrade takes no --cudnn"),
        (["9.19", "--cases", "gone.txt"], "gone.txt: No such file"),
    ],
)
def test_a_bad_request_is_refused_before_anything_runs(machine, shelf, words, told):
    result = machine.run(*(word.format(shelf) for word in words))
    assert (result.exit_code, machine.folder.exists()) == (2, False)
    assert told in result.stderr


def test_a_folder_of_the_users_is_left_alone(machine):
    (machine.folder / "runs").mkdir(parents=True)
    assert "is not empty" in machine.run("driver").stderr


def test_the_time_left_says_when_it_is_only_a_part():
    assert time_left(None, [None]) == ""
    assert time_left(32, [None, 10]) == ", at least 40 s left"
    assert time_left(100, [80]) == ", about 3 min left"
