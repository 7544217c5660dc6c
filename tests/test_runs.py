"""Whole runs, through real worker processes, with a stand-in for the framework."""

import os
import shlex
import signal

import pytest

from cudnn_conformance.records.folder import read_records
from tests.runs import convs_numbered, is_alive, wait_for

FIRST, SECOND, THIRD = CASES = convs_numbered(3)
RECORD_KEYS = {
    *("suite", "case", "backend", "variant", "origin", "gpu", "verdict", "status", "cudnn"),
    *("failed_engines", "known", "culprit", "attempts", "failures"),
}


def test_a_sound_run_on_a_gpu_is_proven_by_the_log(suites):
    run = suites(cases=CASES, gpu=True)
    assert run.code == 0, run.output
    record = run.records[0]
    assert record.keys() >= RECORD_KEYS
    assert (record["verdict"], record["cudnn"], record["origin"]) == ("pass", True, "user")
    assert record["gpu"]["model"] == "Pretend GPU"
    assert record["library"] == {"version": "9.19.0", "path": "/pretend/libcudnn.so.9"}
    assert [call["engine"] for call in record["passes"]["dgrad"]["calls"]] == [57]
    assert "driver 580" in run.output
    assert "standin 1.0: cuDNN 9.19.0 from /pretend/libcudnn.so.9" in run.output
    assert run.description["format"] == 1
    assert run.description["finished"]
    assert [test["case"] for test in run.description["planned"]] == CASES
    assert len(suites.worker_pids) == 1


def test_one_silent_pass_makes_a_fallback(suites):
    run = suites(cases=[FIRST], faults={FIRST: "silent"}, gpu=True)
    (record,) = run.records
    assert (run.code, record["verdict"], record["cudnn"]) == (0, "fallback", False)
    proven = {name: proof["cudnn"] for name, proof in record["passes"].items()}
    assert proven == {"fwd": True, "dgrad": False, "wgrad": True}
    assert "No test went through cuDNN" in run.output


def test_a_convolution_in_the_log_proves_nothing_about_pooling(suites):
    run = suites(cases=["pool-max-n1-c1-in4-kernel2-fp32-nchw"], gpu=True)
    assert run.records[0]["verdict"] == "fallback"


def test_a_cpu_run_says_that_cudnn_was_not_tested(suites):
    run = suites("-q", cases=[FIRST])
    (record,) = run.records
    assert (run.code, record["verdict"], record["cudnn"], record["gpu"]) == (0, "pass", False, None)
    assert "cuDNN was NOT tested" in run.output


@pytest.mark.parametrize(
    ("fault", "verdict", "status", "told"),
    [
        ("wrong", "mismatch", None, "dx (integer fill) has 1 of 80 elements wrong"),
        ("raise", "error", "CUDNN_STATUS_EXECUTION_FAILED_CUDART", "Reason: launch failed"),
        ("not supported", "error", "CUDNN_STATUS_NOT_SUPPORTED", "dgrad: RuntimeError"),
        ("abort", "crash", "CUDNN_STATUS_BAD_PARAM", "dgrad: the worker was killed by SIGABRT"),
        ("abort with a backtrace", "crash", None, "killed by SIGABRT: Check failed: it is OK"),
        ("hang", "timeout", None, "dgrad: no answer within 2 s"),
    ],
)
def test_a_failure_costs_one_test(suites, fault, verdict, status, told):
    run = suites("--case-timeout", 2, cases=CASES, faults={SECOND: fault}, gpu=True)
    assert run.code == 1
    assert run.verdicts == {FIRST: "pass", SECOND: verdict, THIRD: "pass"}
    assert run.by_case[SECOND]["status"] == status
    assert told in run.output
    assert f"pytest suites --case {SECOND} --backend standin" in run.output
    assert not any(map(is_alive, suites.worker_pids))


def test_a_mismatch_names_its_engine_and_its_rerun_command_fails_alike(suites):
    first = suites("--seed", 7, cases=CASES, faults={SECOND: "wrong"}, gpu=True)
    assert [(e["pass"], e["engine"]) for e in first.by_case[SECOND]["failed_engines"]] == [
        ("dgrad", 57)
    ]
    (command,) = (line for line in first.output.splitlines() if "pytest suites --case" in line)
    again = suites(*shlex.split(command)[2:], faults={SECOND: "wrong"}, gpu=True)
    assert [record["reason"] for record in again.records] == [first.by_case[SECOND]["reason"]]


@pytest.mark.parametrize("fault", ["typo", "forget"])
def test_a_fault_of_the_harness_is_an_error_without_a_verdict(suites, fault):
    run = suites(cases=CASES, faults={SECOND: fault})
    assert "2 passed, 1 error" in run.output
    assert run.verdicts == {FIRST: "pass", THIRD: "pass"}
    assert not run.description["finished"]
    assert SECOND in run.description["harness_errors"][0]


@pytest.mark.parametrize("xdist", [(), ("-n", 1)], ids=["alone", "xdist"])
def test_a_byte_that_is_not_utf8_in_an_error_damages_nothing(suites, xdist):
    run = suites(*xdist, cases=CASES, faults={SECOND: "not utf-8"})
    assert (run.code, run.description["finished"]) == (1, True)
    assert [record.verdict for record in read_records(run.folder)] == ["pass", "error", "pass"]
    assert r"cannot open caf\udce9.so" in run.by_case[SECOND]["reason"]


@pytest.mark.parametrize(
    ("xdist", "repeat", "cases", "file"),
    [
        ((), 200, 2, "results.jsonl"),  # in the last record
        (("-n", 1), 200, 12, "results.jsonl"),
        ((), 1, 400, "run.json"),
    ],
)
def test_a_run_that_cannot_be_written_ends_whole_and_red(suites, xdist, repeat, cases, file):
    run = suites(*xdist, "--repeat", repeat, cases=convs_numbered(cases), file_bytes=2**16)
    assert (run.code, run.description["finished"]) == (1, False), run.output
    assert f"Stopped early: cannot write {run.folder / file}: File too large" in run.output
    assert "Traceback" not in run.output
    assert len(run.records) < cases
    assert sorted(path.name for path in run.folder.iterdir()) == ["results.jsonl", "run.json"]


def test_a_run_that_judged_nothing_is_not_green(suites):
    run = suites(cases=CASES, faults={"*": "decline"})
    assert set(run.verdicts.values()) == {"unsupported"}
    assert run.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "Nothing was judged" in run.output


def test_a_case_too_big_for_the_card_is_unsupported(suites):
    big = "conv-n64-c64-k64-in64x64-kernel1x1-fp32-nchw"
    run = suites(cases=[FIRST, big], gpu=2**27)
    assert run.verdicts == {FIRST: "pass", big: "unsupported"}
    assert "0.3 GiB" in run.by_case[big]["reason"]


def test_a_slow_start_does_not_count_against_a_case(suites):
    run = suites("--case-timeout", 1, cases=CASES, faults={"start": "slow", FIRST: "abort"})
    assert run.verdicts == {FIRST: "crash", SECOND: "pass", THIRD: "pass"}


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("raise", "cuDNN version incompatibility: built for 9.19, found 9.14"),
        ("abort", "SIGABRT: Unable to load any of"),
    ],
)
def test_a_broken_installation_ends_the_run(suites, fault, told):
    run = suites(faults={"start": fault}, gpu=True)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert told in run.output
    assert not run.folder.exists()


def test_cpu_builds_beside_a_gpu_run_on_the_cpu_unless_the_gpu_is_demanded(suites):
    settings = {"cases": [FIRST], "faults": {"start": "cpu build"}, "gpu": True}
    assert "cuDNN was NOT tested" in suites(**settings).output
    demanded = suites("--device", "gpu", **settings)
    assert demanded.code == pytest.ExitCode.USAGE_ERROR
    assert "only CPU builds of standin" in demanded.output


def test_xdist_writes_one_folder_with_every_record(suites):
    cases = convs_numbered(12)
    run = suites("-n", 2, cases=cases, faults={cases[5]: "abort"}, gpu=True)
    assert len(run.records) == 12
    assert run.verdicts == dict.fromkeys(cases, "pass") | {cases[5]: "crash"}
    assert run.description["finished"]
    assert len(run.description["planned"]) == 12
    assert sorted(path.name for path in run.folder.iterdir()) == ["results.jsonl", "run.json"]


@pytest.mark.parametrize("xdist", [(), ("-n", 1)], ids=["alone", "xdist"])
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_an_interrupted_run_keeps_its_records_and_leaves_no_worker(suites, ending, xdist):
    process = suites.start(*xdist, cases=CASES, faults={SECOND: "hang"})
    wait_for((suites.scratch / "hanging").exists)
    wait_for((suites.folder / "results.jsonl").read_text)
    if ending == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    run = suites.finish(process)
    wait_for(lambda: not any(map(is_alive, suites.worker_pids)), seconds=30)
    assert run.verdicts == {FIRST: "pass"}
    assert not run.description["finished"]
