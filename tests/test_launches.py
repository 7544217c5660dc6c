"""The launches suite: that it sees what only a graph or an overlap brings out, and says so."""

import re
import shlex
from contextlib import closing

import numpy as np
import pytest

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.backends.common import Settings
from cudnn_conformance.backends.launching import Way
from cudnn_conformance.checks.base import Context
from cudnn_conformance.checks.launches import LaunchCheck, on_changing_values
from cudnn_conformance.numerics import Fill
from cudnn_conformance.ops import OPS, make_inputs, parse_case
from cudnn_conformance.workers.messages import Launched
from cudnn_conformance.workers.worker import Worker
from suites.cases.launches import COMPANY, cases
from suites.references import REFERENCES
from tests.runs import DIRECT, DIRECT_CONV

LAUNCHES = ("--suite", "launches")
NEIGHBOUR = COMPANY.split()[0]
OTHER_OP = "gridsample-n1-c2-in3x3-out2x2-fp16-nchw"


def by_way(run):
    return {record["variant"]: record for record in run.records}


def verdicts(run):
    return {way: record["verdict"] for way, record in by_way(run).items()}


@pytest.fixture
def launched(direct):
    """Engine 5 is the stand-in's first choice."""

    def run(fault, *options, case=DIRECT_CONV):
        return direct(*LAUNCHES, *options, cases=[case], faults={"fwd:5": fault})

    return run


@pytest.fixture
def issue_of_y(tmp_path):
    issues = tmp_path / "issues.toml"
    issues.write_text('[[issue]]\nid = "y"\nreason = "y"\nbackend = "cupy"\ntensor = "y"\n')
    return "--known-issues", issues


def test_the_standard_tier_launches_every_op():
    assert {case.op for case in cases("standard")} == set(OPS)


@pytest.mark.parametrize("case", list(cases("standard")), ids=str)
def test_a_launch_that_did_nothing_could_not_pass(case):
    first, second, *_ = on_changing_values(case, REFERENCES[case.op], 0)
    assert any(not np.array_equal(first.inputs[n], second.inputs[n]) for n in first.inputs)


def test_a_sound_library_passes_and_is_heard_only_at_the_capture(launched):
    run = launched(None)
    assert verdicts(run) == dict.fromkeys(("graph", "streams", "threads"), "pass"), run.output
    assert all(record["cudnn"] for record in run.records)
    counts = by_way(run)["graph"]["launches"]
    assert counts[DIRECT_CONV]["replayed"] > 0 == counts[NEIGHBOUR]["replayed"]


def test_a_race_is_caught_with_its_rate_and_what_ran_beside_it(launched, suites, issue_of_y):
    sound = launched(None, "-k", "streams")
    run = launched("keeps a global scratch", "-k", "not graph", "--tb=no", *issue_of_y)
    assert (run.code, verdicts(run)) == (1, {"streams": "mismatch", "threads": "mismatch"})
    record = by_way(run)["streams"]
    own, beside = record["launches"][DIRECT_CONV], record["launches"][NEIGHBOUR]
    assert 0 < own["failed"] < own["count"]
    assert beside["failed"] == 0 < beside["count"]
    gate = suites.command("gate", str(sound.folder), str(run.folder), standin=False)
    for text in (run.output, gate.stdout):
        assert re.search(rf"launches failed\.\s+Beside it ran {NEIGHBOUR} \(0 of", text)
    assert shlex.split(record["rerun"]).count(DIRECT_CONV) == 1
    assert "--suite launches -k streams" in record["rerun"]


@pytest.mark.parametrize("fault", ["reads its inputs at the launch", "replays its latest launch"])
def test_a_graph_that_ignores_the_values_in_its_buffers_is_caught(launched, fault):
    (record,) = launched(fault, "-k", "graph").records
    own, twin = record["launches"][DIRECT_CONV], record["launches"]["twin"]
    assert (record["verdict"], twin["failed"]) == ("mismatch", 0)
    assert own["count"] == own["replayed"] <= 2 * own["failed"]


def test_a_neighbours_failure_is_named_and_no_issue_of_the_case_excuses_it(launched, issue_of_y):
    run = launched("wrong", "-k", "streams", *issue_of_y, case=OTHER_OP)
    (record,) = run.records
    assert (run.code, record["known"]) == (1, None), run.output
    assert record["symptoms"][0]["tensor"] == f"y of {NEIGHBOUR}"


def test_a_case_that_fails_alone_does_not_blame_the_way(launched, issue_of_y):
    (record,) = launched("wrong", "-k", "graph", *issue_of_y).records
    assert (record["verdict"], record["known"]) == ("mismatch", "y")
    assert "That was an ordinary launch." in record["reason"]


def test_repro_does_not_pretend_to_launch_that_way(suites):
    done = suites.command("repro", DIRECT_CONV, *LAUNCHES, "-k", "streams", *DIRECT, gpu=True)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "a script launches one call at a time" in done.stderr


def test_on_a_cpu_the_frameworks_launch_from_threads_and_compiled(suites):
    pytest.importorskip("jax")
    options = (*LAUNCHES, "--backend", "jax", "--device", "cpu")
    run = suites(*options, cases=[DIRECT_CONV.replace("fp16", "tf32")], standin=False)
    assert verdicts(run) == {"graph": "unsupported", "threads": "pass", "compiled": "pass"}


def test_only_the_launch_that_compiles_gets_time_for_that():
    pytest.importorskip("jax")
    waits = []

    class Timed(Worker):
        def receive(self, timeout, began):
            message = super().receive(timeout, began)
            waits.extend([timeout] * isinstance(message, Launched))
            return message

    case = parse_case(DIRECT_CONV.replace("fp16", "tf32"))
    with closing(Timed(BACKENDS["jax"], Settings("cpu"), None)) as worker:
        for way, first in ((Way.COMPILED, 720), (Way.THREADS, 120)):
            check = LaunchCheck(case, REFERENCES["conv"], way=way, company=())
            assert not check.attempt(worker, Context(None, seed=0, timeout=120)).failed
            assert (waits[0], set(waits[1:])) == (first, {120})
            waits.clear()


def test_two_starts_of_one_rnn_keep_their_own_weights():
    run = pytest.importorskip("cudnn_conformance.backends.torch.rnn").run
    case = parse_case("rnn-gru-n2-t3-c4-h5-fp32")
    first, second = (make_inputs(case, Fill.REAL, seed) for seed in (0, 1))
    alone = next(iter(run(case, first)))()["y"]
    waiting, _ = run(case, first), run(case, second)
    assert np.array_equal(next(iter(waiting))()["y"], alone)
