import json

import numpy as np
import pytest

from cudnn_conformance.workers.stopwatch import busy_seconds

CONV = "conv-n2-c4-k6-in7x6-kernel3x3-fp32-nchw"
BENCHMARK = ("--speed", "-p", "pytest_benchmark.plugin")


def test_kernels_that_overlap_count_once():
    assert busy_seconds([(50, 60), (0, 20), (10, 30), (12, 14)]) == 40e-9


def test_the_workers_samples_reach_the_record_and_pytest_benchmark(suites):
    file = suites.scratch / "benchmark.json"
    run = suites(
        *BENCHMARK, f"--benchmark-json={file}", cases=[CONV], faults={CONV: "slow"}, gpu=True
    )
    (record,) = run.records
    assert (run.code, record["suite"], record["cudnn"]) == (0, "speed", True), run.output
    seconds = record["timing"]["seconds"]
    assert {name: len(samples) for name, samples in seconds.items()} == dict.fromkeys(seconds, 15)
    assert min(seconds["dgrad"]) >= 0.1 > min(seconds["wgrad"])
    assert record["timing"]["first_call_seconds"] >= 0.1
    (benchmark,) = json.loads(file.read_text())["benchmarks"]
    assert benchmark["stats"]["data"] == pytest.approx(np.sum([*seconds.values()], axis=0))


def test_every_framework_can_launch_a_case_again(suites):
    cases = [CONV, "bnorm-train-n3-c4-in5x3-fp32-nhwc"]
    run = suites(*BENCHMARK, "--device", "cpu", cases=cases, standin=False)
    assert run.code == 0, run.output
    assert all(min(record["timing"]["seconds"]["fwd"]) > 0 for record in run.records)
