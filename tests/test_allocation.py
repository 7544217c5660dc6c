import resource
import subprocess
import sys

import pytest

from cudnn_conformance.workers import allocation
from cudnn_conformance.workers.faults import fault_of
from tests.runs import ROOT

GIB = 2**30


@pytest.mark.parametrize(
    ("message", "asked"),
    [
        ("CUDA out of memory. Tried to allocate 2.50 GiB. GPU 0 has 79.1 GiB", 2.5 * GIB),
        ("Out of memory allocating 4,294,967,296 bytes (allocated so far: 512 bytes).", 4 * GIB),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1073741824 bytes.", GIB),
        ("RESOURCE_EXHAUSTED: Failed to allocate request for 16.00GiB (17179869184B)", 16 * GIB),
        ("Unable to allocate 763. MiB for an array with shape (100000000,)", 763 * 2**20),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", None),
    ],
)
def test_the_size_that_was_asked_for_is_read(message, asked):
    assert allocation.bytes_asked(message) == asked


@pytest.mark.parametrize(
    ("message", "case_bytes", "readings", "is_excused"),
    [
        ("CUDNN_STATUS_ALLOC_FAILED", 100, [GIB, GIB], False),
        ("CUDNN_STATUS_ALLOC_FAILED", 100, [GIB, GIB // 4], True),
        ("CUDNN_STATUS_ALLOC_FAILED", 100, [GIB // 4, GIB], True),
        ("CUDNN_STATUS_ALLOC_FAILED", 100, [None, None], False),
        ("CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", 100, [0, 0], False),
        ("CUDA error: out of memory", 4 * GIB, [8 * GIB] * 2, True),
        ("out of memory. Tried to allocate 1.00 GiB", 4 * GIB, [8 * GIB] * 2, False),
        ("out of memory. Tried to allocate 9.00 GiB", GIB, [8 * GIB] * 2, True),
        ("out of memory. Tried to allocate 20.00 GiB", 100, [8 * GIB] * 2, False),
        (f"Out of memory allocating {2**64 - 1} bytes", GIB, [0, 0], False),
    ],
)
def test_only_a_lack_of_the_right_memory_excuses(
    monkeypatch, message, case_bytes, readings, is_excused
):
    monkeypatch.setattr(allocation, "free_on_the_gpu", iter(readings).__next__)
    monkeypatch.setattr(allocation, "free_on_the_host", lambda: 64 * GIB)
    fault = fault_of(RuntimeError(message), [], allocation.Gauge(True, case_bytes))
    assert (fault.verdict, fault.out_of_memory) == ("error", is_excused)


def test_a_limit_on_the_process_counts_against_the_hosts_memory():
    program = "from cudnn_conformance.workers.allocation import *; print(free_on_the_host())"
    free = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=ROOT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIB // 2, GIB // 2)),
    )
    assert 0 < int(free) < GIB // 2


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["torch", "jax", "cupy"])
def test_a_framework_that_really_runs_out_is_excused(backend):
    pytest.importorskip(backend)
    program = f"""
import importlib
from cudnn_conformance.backends.common import Settings
from cudnn_conformance.workers.allocation import Gauge, bytes_asked
from cudnn_conformance.workers.faults import fault_of
importlib.import_module("cudnn_conformance.backends.{backend}").start(Settings("gpu"))
arrays = importlib.import_module({"jax.numpy" if backend == "jax" else backend!r})
try:
    print(arrays.ones(2**40, dtype=arrays.uint8, {"device='cuda'" * (backend == "torch")})[0])
except Exception as error:
    fault = fault_of(error, [], Gauge(True, 2**38))
    print(fault.out_of_memory, round(bytes_asked(fault.message) / 2**40))
print(fault_of(RuntimeError("CUDNN_STATUS_ALLOC_FAILED"), [], Gauge(True, 0)).out_of_memory)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert output.split() == ["True", "1", "False"]
