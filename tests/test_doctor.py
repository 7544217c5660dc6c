"""The doctor on installations made for it, with real processes and a real dynamic loader."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.cli.doctor import doctor
from cudnn_conformance.doctor import checkup, diagnose_backend, gathering, trial, wheels
from cudnn_conformance.doctor.facts import CaseResult, Trial
from cudnn_conformance.doctor.trial import CANARIES
from cudnn_conformance.host import launch
from cudnn_conformance.host.gpus import Gpu

STANDINS = Path(__file__).parent / "standins"
GPU = Gpu("Pretend GPU", "here", 0, "GPU-0", "9.0", 2**33, "580")
PASSING = Trial({op: CaseResult(case, "pass") for op, case in CANARIES.items()})


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """A folder of stand-in libraries per version."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    folders = {version: tmp_path_factory.mktemp(f"cudnn{version}") for version in (91400, 91900)}
    for version, folder in folders.items():
        build = ["cc", "-shared", "-fPIC", STANDINS / "doctor_cudnn.c", f"-DVERSION={version}"]
        front = ["-DFRONT", "-Wl,--enable-new-dtags,-rpath,$ORIGIN,-soname,libcudnn.so.9", "-ldl"]
        subprocess.run([*build, *front, "-o", folder / "libcudnn.so.9"], check=True)
        subprocess.run([*build, "-o", folder / "libcudnn_graph.so.9"], check=True)
        for name in ("ops", "cnn", "adv"):
            shutil.copy(folder / "libcudnn_graph.so.9", folder / f"libcudnn_{name}.so.9")
    return folders


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A machine with a GPU, whose only framework and only wheels are in this folder."""
    shutil.copy(STANDINS / "doctor_torch.py", tmp_path / "torch.py")
    monkeypatch.syspath_prepend(tmp_path)
    # Real wheels are hidden from the doctor alone: their folder holds everything else too.
    monkeypatch.setattr(wheels, "sys", SimpleNamespace(path=[str(tmp_path)]))
    monkeypatch.setattr(wheels, "distributions", lambda: distributions(path=[str(tmp_path)]))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for name in gathering.WATCHED:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(gathering, "visible_gpu", lambda: GPU)
    monkeypatch.setattr(gathering, "driver_cuda", lambda: "13.0")
    monkeypatch.setattr(checkup, "BACKENDS", {"torch": BACKENDS["torch"]})
    monkeypatch.setattr(checkup, "run_trial", lambda backend: PASSING)
    return tmp_path


@pytest.fixture
def wheel(site, builds, monkeypatch):
    folder = install(site, "nvidia_cudnn_cu13", "9.19.0.56", builds[91900])
    monkeypatch.setenv("STANDIN_CUDNN", str(folder / "libcudnn.so.9"))
    return folder


def install(site, name, version, libraries):
    folder = shutil.copytree(libraries, site / "nvidia/cudnn/lib", dirs_exist_ok=True)
    rows = []
    for path in folder.iterdir():
        digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).rstrip(b"=")
        rows.append(f"{path.relative_to(site)},sha256={digest.decode()},{path.stat().st_size}")
    (info := site / f"{name}-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "RECORD").write_text("\n".join(rows))
    return folder


def run_doctor(*options):
    app = typer.Typer()
    app.command()(doctor)
    return CliRunner().invoke(app, options, catch_exceptions=False)


def report():
    result = run_doctor("--json")
    keys = json.loads(result.stdout)
    assert result.exit_code == (0 if keys["ok"] else 1)
    return keys, {finding["code"]: finding for finding in keys["findings"]}


def test_a_sound_installation_with_a_warning(wheel, monkeypatch):
    assert diagnose_backend("torch") == []
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    result = run_doctor()
    assert result.exit_code == 0
    assert "CUDA 13.0, cuDNN 9.19.0" in result.stdout
    assert f"cuDNN 9.19.0 from {wheel}/libcudnn.so.9" in result.stdout
    assert all(case in result.stdout for case in CANARIES.values())
    assert "Warning: NVIDIA_TF32_OVERRIDE=0 changes numerics" in result.stdout


@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_an_older_cudnn_ahead_of_the_wheel_is_found_though_refused(
    wheel, builds, monkeypatch, variable
):
    system = builds[91400]
    monkeypatch.setenv(variable, str(system / "libcudnn.so.9" if "PRE" in variable else system))
    keys, findings = report()
    torch = keys["backends"]["torch"]
    assert "incompatibility" in torch["errors"]["start"]
    assert (torch["cudnn_version"], Path(torch["cudnn_path"]).parent) == ("9.14.0", system)
    assert list(findings) == ["old-cudnn", "shadowed-wheel"]
    assert all(finding["fix"].endswith(f"out of {variable}") for finding in findings.values())
    assert not keys["ok"]


def test_one_sub_library_of_another_version(wheel, builds, site, monkeypatch):
    (stray := site / "stray").mkdir()
    shutil.copy(builds[91400] / "libcudnn_cnn.so.9", stray)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stray))
    [line] = diagnose_backend("torch")
    assert "cudnnCnnVersionCheck returns CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH" in line
    assert line.endswith(f"Fix: take {stray} out of LD_LIBRARY_PATH.")


def test_a_sub_library_whose_absence_aborts_the_process(wheel):
    (wheel / "libcudnn_adv.so.9").write_text("")
    mixed, damaged = diagnose_backend("torch")
    assert "SIGABRT: Unable to load any of {libcudnn_adv.so.9}" in mixed
    assert "--force-reinstall --no-deps nvidia-cudnn-cu13==9.19.0.56" in damaged


def test_wheels_that_overwrite_each_other_concern_any_backend(wheel, site, builds):
    install(site, "nvidia_cudnn_cu12", "9.14.0.64", builds[91400])
    [line] = diagnose_backend("standin")
    assert "nvidia-cudnn-cu12 and nvidia-cudnn-cu13 overwrite each other" in line
    assert "those of nvidia-cudnn-cu12 9.14.0.64" in line


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cpu build", "torch 2.11.0 is a CPU-only build"),
        ("missing library", "because it could not load libcublas.so.99"),
        ("abort", "killed by SIGABRT: Check failed: [bold]context[/bold]"),
    ],
)
def test_a_framework_that_does_not_reach_the_gpu(site, monkeypatch, fault, words):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    result = run_doctor()
    assert result.exit_code == 1
    assert words in result.stdout


def test_the_facts_before_a_hang_survive(wheel, monkeypatch):
    monkeypatch.setenv("STANDIN_FAULT", "hang")
    torch = gathering.inspect_backend("torch", seconds=3)
    assert (torch.built_for_cudnn, torch.cudnn_version) == ("9.19.0", "9.19.0")
    assert torch.errors == {"gpus": "the process did not answer within 3 s"}


def test_no_framework_is_no_success(site, monkeypatch):
    monkeypatch.setattr(checkup, "BACKENDS", {})
    keys, findings = report()
    assert not keys["ok"]
    assert list(findings) == ["no-framework"]


def test_the_real_library_passes_its_version_checks(tmp_path, monkeypatch):
    wheels = gathering.cudnn_wheels()
    if not wheels:
        pytest.skip("needs nvidia-cudnn-cu12 or nvidia-cudnn-cu13")
    shutil.copy(STANDINS / "doctor_torch.py", tmp_path / "torch.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", wheels[0].folder, prepend=os.pathsep)
    monkeypatch.setenv("STANDIN_CUDNN", "libcudnn.so.9")
    torch = gathering.inspect_backend("torch")
    assert wheels[0].intact
    assert wheels[0].version.startswith(f"{torch.cudnn_version}.")
    assert torch.cudnn_path == f"{wheels[0].folder}/libcudnn.so.9"
    assert torch.version_checks == {"graph": 0, "ops": 0, "cnn": 0, "adv": 0}


@pytest.fixture
def standin_run(tmp_path, monkeypatch):
    def command(options):
        return launch.pytest_command(["-p", "tests.standins.plugin", *options])

    monkeypatch.setattr(trial, "pytest_command", command)
    monkeypatch.setenv("STANDIN_STATE", str(tmp_path))


def test_the_cases_are_a_real_run(standin_run, monkeypatch):
    monkeypatch.setenv("STANDIN_GPU_BYTES", str(GPU.memory_bytes))
    monkeypatch.setenv("STANDIN_FAULTS", json.dumps({CANARIES["pool"]: "wrong"}))
    run = trial.run_trial("standin")
    assert run.stopped is None
    assert [op for op, result in run.results.items() if result.failed] == ["pool"]


def test_a_run_that_stops_says_why(standin_run):
    assert "--device gpu: no NVIDIA driver is installed" in trial.run_trial("standin").stopped


@pytest.mark.parametrize(("package", "absent"), [("cli", []), ("doctor", ["numpy"])])
def test_importing_the_command_is_light(package, absent):
    program = f"import sys, cudnn_conformance.{package}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=launch.ROOT, text=True)
    assert {"pytest", "pynvml", *BACKENDS, *absent}.isdisjoint(modules.split())
