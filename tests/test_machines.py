"""Sound machines that differ from the usual one, and cases that no machine should start on."""

import ctypes
import resource
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pynvml
import pytest

from benchmarks.ops import tier
from cudnn_conformance.checks import admission
from cudnn_conformance.host.gpus import visible_gpu
from cudnn_conformance.plugin.options import DEFAULT_TIMEOUT
from tests.runs import ROOT, convs_numbered

(SMALL,) = convs_numbered(1)
LONG = "rnn-lstm-n1-t1000000-c1-h1-fp32"


@pytest.mark.parametrize("code", [pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_NO_PERMISSION])
def test_a_card_whose_memory_nvml_does_not_tell_is_a_gpu(monkeypatch, code):
    def refuse(card):
        raise pynvml.NVMLError(code)

    def answering(value):
        return lambda out, *_: setattr(out._obj, "value", value) or 0

    cuda = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=answering(1),
        cuDeviceGetUuid=lambda raw, ordinal: 0,
        cuDeviceTotalMem_v2=answering(120 * 2**30),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: cuda)
    answers = {"Init": None, "DeviceGetHandleByUUID": 1, "DeviceGetName": "NVIDIA GB10"}
    answers |= {"DeviceGetIndex": 0, "DeviceGetCudaComputeCapability": (12, 1)}
    for name, answer in (answers | {"SystemGetDriverVersion": "580"}).items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", refuse)
    gpu = visible_gpu()
    assert (gpu.model, gpu.memory_bytes, gpu.free_bytes()) == ("NVIDIA GB10", 120 * 2**30, None)


def test_a_card_before_ampere_has_no_bf16(suites, monkeypatch):
    monkeypatch.setenv("STANDIN_CAPABILITY", "7.5")
    run = suites(cases=[SMALL.replace("fp32", dtype) for dtype in ("bf16", "fp16")], gpu=True)
    assert [(r["verdict"], r["reason"]) for r in run.records] == [
        ("unsupported", "this GPU has no bf16"),
        ("pass", None),
    ]
    # The stand-in always logs the same call.
    assert "fp16 to bf16 in standin, 1 test; nchw to nhwc in standin, 1 test" in run.output


def test_a_users_debugging_variables_turn_no_case_into_an_error(suites, monkeypatch):
    pytest.importorskip("jax")
    variables = {"DISABLE_JIT": "1", "NUMPY_RANK_PROMOTION": "raise", "TRANSFER_GUARD": "disallow"}
    for name, value in (variables | {"NUMPY_DTYPE_PROMOTION": "strict"}).items():
        monkeypatch.setenv(f"JAX_{name}", value)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(suites.scratch / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    cases = ["rnn-gru-n2-t3-c2-h2-fp16", "bnorm-train-n2-c3-in4-fp16-nhwc"]
    run = suites("--backend", "jax", "--device", "cpu", cases=cases, standin=False)
    assert run.verdicts == dict.fromkeys(cases, "pass"), run.output
    assert not (suites.scratch / "jax").exists()  # it could hold another cuDNN's programs


@pytest.mark.parametrize(
    ("case", "told"),
    [
        (f"conv-n1-c1-k1-in1-kernel1-stride{10**22}-fp32-nchw", "past the limit of 2,147,483,647"),
        ("conv-n1-c16000-k16000-in1-kernel1-fp32-nchw", "this host allows 5.6 GiB"),
        ("pool-max-n1-c1-in200000000-kernel100000000-fp32-nchw", "this host allows 5.6 GiB"),
        ("pool-avg-n1-c1-in2000000-kernel2000000-fp32-nchw", "--case-timeout is 10"),
        (LONG, "--case-timeout is 10"),
    ],
)
def test_an_absurd_id_gets_one_line(suites, case, told):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "suites", "--case", case, "--case-timeout", "10"],
        cwd=ROOT,
        env=suites.environment(),
        capture_output=True,
        text=True,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (6 * 10**9,) * 2),
    )
    (line,) = done.stderr.strip().splitlines()
    assert (done.returncode, told in line) == (4, True), line


def test_among_others_such_a_case_is_named_and_not_run(suites):
    run = suites(cases=[LONG, SMALL])
    assert (run.code, run.verdicts) == (0, {LONG: "unsupported", SMALL: "pass"})
    assert f"Not run: 1 test, such as {LONG}, which is too large: its reference" in run.output


def test_every_case_that_ships_fits_the_default_timeout_and_a_host_of_16_gib(monkeypatch):
    monkeypatch.setattr(admission, "host_memory", lambda: 16 * 2**30)
    assert [c.id for c in tier("nightly") if admission.beyond_the_host(c, DEFAULT_TIMEOUT)] == []
