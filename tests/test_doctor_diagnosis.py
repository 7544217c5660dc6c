"""Each cause, from facts alone."""

from dataclasses import replace

import pytest

from cudnn_conformance.doctor.diagnosis import diagnose
from cudnn_conformance.doctor.facts import CaseResult, Installation, Machine, Trial, Wheel
from cudnn_conformance.host.gpus import Gpu

FOLDER = "/env/nvidia/cudnn/lib"
WHEEL = Wheel("nvidia-cudnn-cu13", "9.19.0.56", FOLDER, intact=True)
MACHINE = Machine(Gpu("H100", "here", 0, "GPU-0", "9.0", 2**36, "580"), None, "13.0", [WHEEL])
TORCH = Installation(
    "torch",
    version="2.11.0",
    gpu_build=True,
    built_for_cuda="13.0",
    built_for_cudnn="9.19.0",
    gpus=1,
    cudnn_version="9.19.0",
    cudnn_path=f"{FOLDER}/libcudnn.so.9",
    cudnn_cuda="13.1",
    version_checks={"graph": 0, "ops": 0, "cnn": 0, "adv": 0},
    mapped=[f"{FOLDER}/libcudnn.so.9"],
)
TENSORFLOW = Installation("tensorflow", "2.22.0", True, "12.5.1", "9.10.0", gpus=0)


def trial(**verdicts):
    return Trial({op: CaseResult(f"{op}-n1", verdict, "why") for op, verdict in verdicts.items()})


def found(machine, *backends):
    return [(finding.severity, finding.code) for finding in diagnose(machine, backends)]


def test_files_of_another_installation_that_are_only_mapped_are_no_finding():
    assert found(MACHINE, replace(TORCH, mapped=[*TORCH.mapped, "/usr/lib/libcudnn.so.9"])) == []


@pytest.mark.parametrize(
    ("machine", "fix"),
    [
        (Machine(None, "no NVIDIA driver is installed"), "install the NVIDIA driver"),
        (Machine(None, "Driver/library version mismatch", "13.0"), "reboot, so"),
        (Machine(None, "no device", "13.0", variables={"CUDA_VISIBLE_DEVICES": ""}), "unset CUDA"),
        (Machine(None, "Driver Not Loaded", "13.0"), "kernel module"),
    ],
)
def test_no_gpu_is_said_once_with_a_fix_for_its_reason(machine, fix):
    [finding] = diagnose(machine, [TENSORFLOW, replace(TORCH, gpus=None, errors={"gpus": "no"})])
    assert (finding.code, finding.backend) == ("no-gpu", None)
    assert fix in finding.fix


def test_a_cpu_build_is_pointed_to_the_cuda_that_the_driver_runs():
    machine = replace(MACHINE, driver_cuda="12.8")
    [finding] = diagnose(machine, [Installation("jax", "0.10.2", gpu_build=False)])
    assert "jax[cuda12]" in finding.fix


def test_a_driver_older_than_the_build():
    machine = replace(MACHINE, driver_cuda="12.8")
    assert found(machine, replace(TORCH, gpus=None)) == [("problem", "old-driver")]


def test_tensorflow_without_a_cuda_library():
    names = ("libcusolver.so.11", "libnvinfer.so.8")
    log = "\n".join(f"Could not load dynamic library '{name}'; dlerror: ..." for name in names)
    backend = replace(TENSORFLOW, log=log)
    [absent] = diagnose(MACHINE, [backend])
    assert "sees no GPU, because it could not load libcusolver.so.11. " in absent.cause
    assert "No OpKernel was registered to support Op 'CudnnRNN'" in absent.cause
    assert "tensorflow[and-cuda]" in absent.fix

    [unfound] = diagnose(replace(MACHINE, wheel_libraries={names[0]: "/env/lib"}), [backend])
    assert "add /env/lib to LD_LIBRARY_PATH" in unfound.fix
    assert found(MACHINE, replace(backend, gpus=1)) == []


@pytest.mark.parametrize(
    ("logged", "code", "cause"),
    [
        ("Unable to load cuSPARSE. Is it installed?", "missing-library", "load cuSPARSE"),
        ("Outdated cuBLAS installation found.", "sees-no-gpu", "Outdated cuBLAS"),
    ],
)
def test_the_reason_that_jax_only_logs(logged, code, cause):
    jax = Installation("jax", errors={"gpus": "Unknown backend"}, log=f"RuntimeError: {logged}")
    [finding] = diagnose(MACHINE, [jax])
    assert finding.code == code
    assert cause in finding.cause


@pytest.mark.parametrize(
    ("built", "loaded", "codes"),
    [
        ("9.19.1", "9.19.0", []),
        ("9.8.0", "9.19.0", []),
        ("9", "9.1.0", []),
        ("9.19.0", "9.8.0", ["old-cudnn"]),
        ("9", "8.9.7", ["old-cudnn"]),
        ("8.9.2", "8.9.7", ["untested-cudnn"]),
    ],
)
def test_major_and_minor_decide(built, loaded, codes):
    backend = replace(TORCH, built_for_cudnn=built, cudnn_version=loaded)
    assert found(MACHINE, backend) == [("problem", code) for code in codes]


def test_a_wheel_that_is_too_old_must_be_upgraded():
    [finding] = diagnose(MACHINE, [replace(TORCH, built_for_cudnn="9.20.0")])
    assert finding.fix == "`pip install 'nvidia-cudnn-cu13>=9.20.0,<10'`"


def test_a_problem_becomes_a_warning_once_the_cases_pass():
    other_family = replace(TORCH, cudnn_cuda="12.9")
    assert found(MACHINE, other_family) == [("problem", "wrong-cuda-family")]
    working = replace(other_family, trial=trial(conv="pass"))
    assert found(MACHINE, working) == [("warning", "wrong-cuda-family")]


@pytest.mark.parametrize(
    ("run", "codes"),
    [
        (trial(conv="pass", pool="fallback", rnn="unsupported"), []),
        (trial(conv="fallback", rnn="pass"), ["cudnn-unused"]),
        (trial(conv="pass", rnn="crash"), ["case-failed"]),
        (replace(trial(conv="pass"), stopped="killed"), ["run-stopped"]),
    ],
)
def test_cudnn_works_if_nothing_failed_and_conv_was_proven(run, codes):
    backend = replace(TORCH, trial=run)
    assert backend.works == (not codes)
    assert found(MACHINE, backend) == [("problem", code) for code in codes]


@pytest.mark.parametrize(
    ("name", "value", "warned"),
    [
        ("NVIDIA_TF32_OVERRIDE", "0", True),
        ("TF_FP16_CONV_USE_FP32_COMPUTE", "false", True),
        ("TF_FP16_CONV_USE_FP32_COMPUTE", "1", False),
        ("XLA_FLAGS", "--xla_gpu_autotune_level=0", True),
        ("XLA_FLAGS", "--xla_dump_to=cudnn", False),
        ("TORCH_CUDNN_V8_API_DISABLED", "1", False),
    ],
)
def test_a_variable_counts_if_it_is_read_and_differs_from_the_default(name, value, warned):
    findings = found(replace(MACHINE, variables={name: value}), replace(TENSORFLOW, gpus=1))
    assert findings == [("warning", "numerics-variable")] * warned
