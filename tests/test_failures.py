"""Each kind of fault, injected through real workers, gets its verdict and spares the rest."""

import os
import shlex
import signal

import pytest

from tests.runs import convs_numbered, wait_for

CASES = convs_numbered(8)
POISONER, VICTIM = CASES[1], CASES[6]


def only_failure(run):
    (failed,) = (record for record in run.records if record["verdict"] != "pass")
    assert len(run.records) == len(run.description["planned"])
    assert run.code == 1
    return failed


def workers_of(record):
    """Per attempt, which worker made it: 0 for the first, 1 for the next."""
    pids = [attempt["worker"] for attempt in record["history"]]
    return [list(dict.fromkeys(pids)).index(pid) for pid in pids]


def test_a_steady_error_is_retried_in_its_worker_and_then_in_a_fresh_one(suites):
    failed = only_failure(suites(cases=CASES, faults={VICTIM: "raise"}, gpu=True))
    assert (failed["verdict"], failed["attempts"], failed["failures"]) == ("error", 4, 4)
    assert workers_of(failed) == [0, 0, 0, 1]
    for attempt in failed["history"]:
        assert attempt["status"] == "CUDNN_STATUS_EXECUTION_FAILED_CUDART"
        assert attempt["passes"] == ["dgrad"]
        assert "launch failed" in attempt["complaints"][0]


def test_a_sticky_error_is_never_retried_in_its_broken_worker(suites):
    failed = only_failure(suites(cases=CASES, faults={POISONER: "sticky"}))
    assert (failed["case"], failed["verdict"], failed["culprit"]) == (POISONER, "error", None)
    assert failed["status"] == "CUDNN_STATUS_EXECUTION_FAILED_CUDART"
    assert workers_of(failed) == [0, 1, 2]


def test_an_abort_keeps_its_signal_and_last_words(suites):
    failed = only_failure(suites(cases=CASES, faults={VICTIM: "abort"}))
    assert (failed["verdict"], failed["failures"]) == ("crash", 3)
    assert all(
        a["signal"] == "SIGABRT" and "Check failed" in a["stderr"] for a in failed["history"]
    )


def test_a_hang_is_not_retried(suites):
    run = suites("--case-timeout", 1.5, "--repeat", 3, cases=CASES, faults={VICTIM: "hang"})
    failed = only_failure(run)
    assert (failed["verdict"], failed["attempts"]) == ("timeout", 1)


@pytest.mark.parametrize("fault", ["wrong", "raise", "abort"])
def test_a_retry_that_passes_stays_red_and_blames_nobody(suites, fault):
    run = suites(cases=CASES, faults={VICTIM: ["first time", fault]})
    failed = only_failure(run)
    assert (failed["verdict"], failed["failures"], failed["culprit"]) == ("intermittent", 1, None)
    assert "did not bring it back" in run.output
    assert "--repeat" in run.output


def test_repeat_reports_the_rate_of_a_result_that_is_wrong_once_in_n(suites):
    # An attempt is two calls.
    run = suites("--repeat", 50, cases=CASES[:3], faults={POISONER: ["every", 20, "wrong"]})
    failed = only_failure(run)
    assert (failed["verdict"], failed["attempts"], failed["failures"]) == ("intermittent", 50, 4)
    assert [len(record["history"]) for record in run.records] == [50, 50, 50]
    assert "4 of 50 attempts failed (8%)" in run.output


@pytest.mark.parametrize("fault", ["wrong", "abort"])
def test_the_case_that_poisons_a_later_one_is_named(suites, fault):
    poisoner = "rnn-gru-n1-t2-c3-h4-fp64"
    faults = {
        poisoner: "poison",
        VICTIM: ["after poison", fault],
        CASES[7]: ["after poison", fault],
    }
    run = suites(cases=[CASES[0], poisoner, *CASES[1:]], faults=faults)
    failed = only_failure(run)
    assert (failed["case"], failed["verdict"], failed["culprit"]) == (
        VICTIM,
        "intermittent",
        poisoner,
    )

    (command,) = (line for line in run.output.splitlines() if "pytest suites --case" in line)
    assert only_failure(suites(*shlex.split(command)[2:], faults=faults))["culprit"] == poisoner


def test_the_search_for_a_culprit_keeps_to_its_budget(suites):
    faults = {POISONER: "poison", VICTIM: ["after poison", "wrong"]}
    failed = only_failure(suites("--search-budget", 1e-6, cases=CASES, faults=faults))
    assert (failed["verdict"], failed["culprit"]) == ("intermittent", None)
    assert "ran out of time" in failed["culprit_search"]


def test_many_failures_with_one_cause_are_one_finding(suites):
    run = suites(cases=CASES, faults={"conv-n[1-6]-*in5x4*": "raise", CASES[7]: "wrong"})
    summary = run.output.partition("cuDNN conformance ==")[2]
    assert summary.count("6 tests: error in standin, CUDNN_STATUS_EXECUTION_FAILED\n") == 1
    assert summary.count("1 test: mismatch in standin\n") == 1
    assert summary.count("pytest suites --case") == 7
    assert run.description["finished"]


@pytest.mark.parametrize("xdist", [(), ("-n", 2)], ids=["alone", "xdist"])
def test_when_everything_fails_alike_the_run_stops_early(suites, xdist):
    run = suites(*xdist, cases=convs_numbered(60), faults={"*": "raise"})
    assert run.code == 1
    assert 3 <= len(run.records) <= 8
    assert "every conv case fails the same way, even a tiny one" in run.output
    assert "EXECUTION_FAILED" in run.description["stopped_early"]


def test_the_case_that_kills_the_gpu_keeps_its_record_and_ends_the_run(suites):
    run = suites(cases=CASES, faults={"start": "once", POISONER: "abort"})
    assert run.verdicts == {CASES[0]: "pass", POISONER: "crash"}
    assert "Stopped early: standin cannot run: RuntimeError: the GPU has fallen" in run.output


def test_running_out_of_memory_is_named_as_that(suites):
    run = suites(cases=CASES, faults={VICTIM: "no memory"}, gpu=True)
    record = run.by_case[VICTIM]
    assert (run.code, record["verdict"], record["failures"]) == (0, "unsupported", 0)
    assert [attempt["out_of_memory"] for attempt in record["history"]] == [True, True]
    assert "1 test ran out of memory" in run.output
    assert "Allocation errors excused, as too little memory was free: 2, in 1 test." in run.output


def test_an_allocation_error_with_memory_to_spare_is_a_failure(suites):
    faults = {
        CASES[0]: ["every", 7, ["says", "cuDNN error: CUDNN_STATUS_ALLOC_FAILED"]],
        CASES[1]: ["says", "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED"],
        CASES[2]: "no memory",
        "free bytes": 2**32,
    }
    run = suites("--repeat", 12, cases=CASES[:3], faults=faults, gpu=True)
    assert (run.code, [*run.verdicts.values()]) == (1, ["intermittent", "error", "error"])
    assert run.records[0]["status"] == "CUDNN_STATUS_ALLOC_FAILED"
    assert "does not explain this: the GPU had 4,096 MiB free" in run.records[0]["reason"]
    assert "the host had 4,096 MiB free" in run.records[1]["reason"]
    assert "excused" not in run.output


def test_a_case_that_fits_only_alone_gets_the_card_to_itself(suites):
    cases = convs_numbered(40)
    run = suites("-n", 2, cases=cases, faults={cases[4]: "crowded", "*": "slow"}, gpu=True)
    assert run.verdicts == dict.fromkeys(cases, "pass")
    first, *_, last = run.by_case[cases[4]]["history"]
    assert (first["out_of_memory"], last["out_of_memory"]) == (True, False)
    assert (len(run.records), run.code, "40 passed" in run.output) == (40, 0, True)
    assert [*run.verdicts].index(cases[4]) > 8  # it let the others go first


@pytest.mark.parametrize(("fault", "tries"), [("cramped", 1), ("too cramped", 2)])
def test_a_case_out_of_memory_first_tries_to_fit_beside_a_long_test(suites, fault, tries):
    short, long = cases = convs_numbered(2)
    faults = {short: fault, long: "occupies"}  # until the other has tried beside it
    run = suites("-n", 2, "--case-timeout", 20, cases=cases, faults=faults, gpu=True)
    assert run.verdicts == dict.fromkeys(cases, "pass")
    assert [a["out_of_memory"] for a in run.by_case[short]["history"]] == [True] * tries + [False]


def test_differing_bits_are_recorded_and_fail_only_where_determinism_was_asked_for(suites):
    settings = {"cases": CASES[:2], "faults": {CASES[1]: "jitter"}}
    assert [record["repeatable"] for record in suites(**settings).records] == [None, None]

    repeated = suites("--repeat", 3, **settings)
    assert (repeated.code, [r["repeatable"] for r in repeated.records]) == (0, [True, False])

    failed = only_failure(suites("--deterministic", **settings))
    assert (failed["verdict"], failed["variant"]) == ("intermittent", "deterministic")
    assert "dx (real fill) is not the same, bit for bit" in failed["reason"]


def test_a_hang_while_freeing_lands_on_its_own_case(suites):
    run = suites("--case-timeout", 1.5, cases=CASES, faults={VICTIM: "hang when freed"})
    assert (only_failure(run)["case"], run.verdicts[VICTIM]) == (VICTIM, "timeout")


def test_running_out_of_memory_does_not_excuse_wrong_values(suites):
    failed = only_failure(suites(cases=CASES, faults={VICTIM: "wrong, then no memory"}))
    assert (failed["verdict"], failed["reason"][:2]) == ("mismatch", "y ")


def test_one_broken_op_is_given_up_and_the_others_still_run(suites):
    pools = [f"pool-max-n{n}-c1-in4-kernel2-fp32-nchw" for n in range(1, 9)]
    run = suites(cases=[*pools, *CASES], faults={"pool-*": "raise"})
    assert run.verdicts == dict.fromkeys(pools[:3], "error") | dict.fromkeys(CASES, "pass")
    assert (run.code, run.description["finished"]) == (1, False)
    assert "Skipped the rest of this op: every pool case fails the same way" in run.output


def test_ctrl_c_keeps_a_failure_that_the_current_test_has_seen(suites):
    faults = {VICTIM: ["first time", "wrong"]}
    process = suites.start("--repeat", 100_000, cases=[VICTIM], faults=faults)
    wait_for(lambda: len(suites.worker_pids) == 2)
    os.killpg(process.pid, signal.SIGINT)
    run = suites.finish(process)
    assert (run.verdicts, run.description["finished"]) == ({VICTIM: "intermittent"}, False)
