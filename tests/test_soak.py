import json
import os
import signal

import pytest

from cudnn_conformance.backends.common import Settings
from cudnn_conformance.numerics.fills import Fill
from cudnn_conformance.ops import make_inputs, parse_case
from cudnn_conformance.runner.watch import Watch
from cudnn_conformance.workers.messages import Burst, Job
from cudnn_conformance.workers.server import Server
from tests.runs import convs_numbered, wait_for

CASES = [*convs_numbered(3), "rnn-gru-n1-t2-c3-h4-fp64", "bnorm-train-n2-c2-in3-fp16-nhwc"]


def test_a_soak_finds_the_rare_failure_and_spares_the_rest(suites):
    run = suites("--soak", 0.07, cases=CASES, faults={CASES[1]: ["every", 61, "wrong"]})
    assert run.verdicts == dict.fromkeys(CASES, "pass") | {CASES[1]: "intermittent"}
    rare = run.by_case[CASES[1]]
    assert 0 < rare["failures"] <= rare["attempts"] / 25
    journal = (run.folder / "soak.jsonl").read_text().splitlines()
    assert {json.loads(line)["case"] for line in journal} == {CASES[1]}
    assert run.description["soak"]["host_memory"]["standin"]["peak"] > 2**20
    assert (run.code, run.description["finished"], rare["variant"]) == (1, True, "soak")


def test_an_abort_in_a_burst_names_its_case_and_those_in_flight(suites):
    run = suites("--soak", 0.05, cases=CASES, faults={CASES[1]: ["every", 9, "abort"]})
    assert run.verdicts == dict.fromkeys(CASES, "pass") | {CASES[1]: "intermittent"}
    assert f"Also in flight: {CASES[4]}" in run.by_case[CASES[1]]["reason"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_soak_and_keeps_what_it_found(suites, ending):
    process = suites.start("--soak", 10, cases=CASES, faults={CASES[1]: ["every", 61, "wrong"]})
    wait_for((suites.folder / "soak.jsonl").exists)
    os.killpg(process.pid, ending)
    run = suites.finish(process)
    assert run.verdicts[CASES[1]] == "intermittent"
    assert not run.description["finished"]


def test_x_ends_a_soak_at_its_first_failure_with_every_record(suites):
    run = suites("--soak", 10, "-x", cases=CASES, faults={CASES[1]: ["every", 9, "wrong"]})
    assert (run.code, len(run.records)) == (1, len(CASES))


def test_a_fault_of_the_harness_ends_a_soak_and_keeps_its_records(suites):
    run = suites("--soak", 10, cases=CASES, faults={CASES[1]: ["from", 30, None, "typo"]})
    assert (run.code, run.verdicts) == (1, dict.fromkeys(CASES, "pass"))
    assert "KeyError" in run.description["stopped_early"]


def test_a_soak_without_one_whole_burst_is_not_green(suites):
    run = suites("--soak", 0.02, cases=CASES[:1], faults={CASES[0]: ["from", 3, None, "no memory"]})
    assert run.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "Bursts that ran out of memory" in run.output


def test_a_soak_names_the_culprit_of_a_case_that_passes_alone(suites):
    faults = {CASES[0]: "poison", CASES[2]: ["after poison", "raise"]}
    run = suites("--soak", 0.15, cases=CASES[:3], faults=faults)
    victim = run.by_case[CASES[2]]
    assert (victim["verdict"], victim["culprit"]) == ("intermittent", CASES[0])


def test_a_soak_stops_early_when_everything_fails(suites):
    run = suites("--soak", 10, cases=convs_numbered(20), faults={"*": "raise"})
    assert (run.code, len(run.records)) == (1, 3)
    assert "Stopped early" in run.output


def events_of_a_burst(seed):
    events = []

    class Recording:
        def start(settings):
            return "1.0"

        def run(case, inputs):
            events.append(("upload", case.n))

            def launch():
                events.append(("launch", case.n))
                return lambda: events.append(("fetch", case.n))

            return (launch() for _ in case.passes)

    server = Server(Recording, Settings("cpu"))
    server.start = Recording.run
    cases = map(parse_case, convs_numbered(4))
    list(server.answer(Burst([Job(c, [make_inputs(c, Fill.REAL, 0)]) for c in cases], seed)))
    return events


def test_a_burst_launches_everything_in_a_seeded_order_before_it_waits():
    events = events_of_a_burst(seed=1)
    assert [kind for kind, _ in events] == ["upload"] * 4 + ["launch"] * 12 + ["fetch"] * 12
    assert events == events_of_a_burst(seed=1) != events_of_a_burst(seed=2)


def test_only_new_ecc_errors_count():
    class Card:
        readings = iter([{"corrected": 5, "uncorrected": 1}, {"corrected": 7, "uncorrected": 1}])

        def ecc_errors(self):
            return next(self.readings)

    assert Watch(Card()).report()["new_ecc_errors"] == {"corrected": 2, "uncorrected": 0}
