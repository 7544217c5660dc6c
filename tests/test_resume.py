"""`--resume` finishes a run with each record once, and only as it was begun."""

import json
import os
import signal
from xml.etree import ElementTree

import pytest

from tests.folders import invoke
from tests.runs import Run, convs_numbered, cut, wait_for

CASES = convs_numbered(6)


@pytest.fixture
def run(suites):
    """Always in the same folder, as a job that is queued again."""

    def run(*options, cases=CASES, faults=None):
        folder = suites.scratch / "run"
        done = suites(
            "--report-dir", folder, "--resume", *options, cases=cases, faults=faults, gpu=True
        )
        return Run(done.code, done.output, folder)

    return run


def files_of(run):
    return {file.name: file.read_bytes() for file in run.folder.iterdir()}


def test_a_killed_run_is_finished_and_keeps_its_failures(suites, run):
    faults = {CASES[0]: "wrong", CASES[1]: "decline", CASES[3]: "hang"}
    first = suites.start(
        "--report-dir", suites.scratch / "run", cases=CASES, faults=faults, gpu=True
    )
    wait_for((suites.scratch / "hanging").exists)
    beside = run()
    assert (beside.code, "still going" in beside.output) == (4, True)
    os.killpg(first.pid, signal.SIGKILL)
    suites.finish(first)
    before = beside.records

    resumed = run("-n", "2", "--junit-xml", suites.scratch / "junit.xml")
    assert (resumed.code, resumed.records[:3]) == (1, before), resumed.output
    assert sorted(record["case"] for record in resumed.records) == CASES
    told = resumed.description
    assert (told["finished"], told["records"], told["harness_errors"]) == (True, 6, [])
    junit = ElementTree.parse(suites.scratch / "junit.xml").find("testsuite")
    assert [junit.get(count) for count in ("tests", "failures", "skipped")] == ["6", "1", "1"]


def test_a_torn_record_is_made_again_on_another_node_of_the_kind(run, monkeypatch):
    cut(run().folder, records=2)
    monkeypatch.setenv("STANDIN_HOST", "there")
    resumed = run()
    assert (resumed.code, [record["case"] for record in resumed.records]) == (0, CASES)
    assert [gpu["host"] for gpu in resumed.description["environment"]["gpus"]] == ["here", "there"]
    assert invoke("accept", resumed.folder, "--home", resumed.folder.parent).exit_code == 0

    results = resumed.folder / "results.jsonl"
    whole = results.read_bytes()
    results.write_bytes(whole.rstrip())
    assert (run().code, results.read_bytes()) == (0, whole)


def test_every_card_gets_the_tests_that_it_lacks(run, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", "2")
    cut(run("--every-gpu", cases=CASES[:2]).folder, records=3)
    with monkeypatch.context() as moved:
        moved.setenv("STANDIN_HOST", "there")
        assert "which is not here" in run("--every-gpu", cases=CASES[:2]).output
        moved.setenv("STANDIN_GPUS", "1")
        assert "cards was 2 and is 1" in run("--every-gpu", cases=CASES[:2]).output
    resumed = run("--every-gpu", cases=CASES[:2])
    tests = sorted((record["case"], record["gpu"]["index"]) for record in resumed.records)
    assert tests == [(case, card) for case in CASES[:2] for card in (0, 1)]
    assert resumed.description["finished"]


def test_any_change_is_refused_and_leaves_the_folder_alone(run, monkeypatch):
    cut((first := run()).folder, records=2)

    def refusal(*options, **keys):
        files = files_of(first)
        refused = run(*options, **keys)
        assert (refused.code, files_of(first)) == (4, files), refused.output
        return refused.output

    assert "the option seed was 0 and is 1" in refusal("--seed", "1")
    assert "the option cases changed" in refusal(cases=CASES[1:])
    fewer = ("--deselect", "suites/test_conv.py::test_conv[conv-n6")
    assert "other tests are selected: 1 fewer" in refusal(*fewer, "-n", "1")
    assert "was /pretend/libcudnn.so.9 and is /other" in refusal(faults={"path": "/other"})
    for variable, told in {
        "STANDIN_DRIVER": "driver was 580",
        "NVIDIA_TF32_OVERRIDE": "was absent",
    }.items():
        with monkeypatch.context() as changed:
            changed.setenv(variable, "0")
            assert told in refusal()

    results = first.folder / "results.jsonl"
    results.write_text(results.read_text().replace(CASES[0], "conv-n9-c1-k1-in1-kernel1-fp32-nchw"))
    assert "1 of its records are of tests that it did not plan" in refusal()

    description = first.description
    del description["environment"]["code"]
    (first.folder / "run.json").write_text(json.dumps(description))
    assert "other code of cudnn-conformance began it" in refusal()
    (first.folder / "results.jsonl").write_text("{\n")
    assert "line 1: damaged" in refusal()


def test_ctrl_c_while_tests_are_collected_leaves_no_plan(suites, run, monkeypatch):
    hook = "def pytest_itemcollected(item):\n    if 'pool' in item.name: raise KeyboardInterrupt"
    (suites.scratch / "ctrl_c.py").write_text(hook)
    monkeypatch.setenv("PYTHONPATH", str(suites.scratch), prepend=os.pathsep)
    cases = [CASES[0], "pool-max-n1-c1-in4-kernel2-fp32-nchw"]
    assert run("-p", "ctrl_c", cases=cases).code == 2
    assert run(cases=cases).verdicts == dict.fromkeys(cases, "pass") | {cases[1]: "fallback"}


def test_what_cannot_be_resumed_says_so(suites, run):
    assert "needs its folder" in suites.command("run", "--resume").stderr
    assert "takes no --resume" in run("--soak", "1").output
