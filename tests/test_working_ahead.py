"""What is solved or compiled ahead changes no verdict, and each fault stays on its own case."""

import threading

import pytest

from cudnn_conformance.checks.answers import Puzzle
from cudnn_conformance.checks.solver import MOST_PUZZLES, Solver
from cudnn_conformance.ops import parse_case
from tests.runs import convs_numbered

CASES = convs_numbered(12)
FAULTY = CASES[7]


def compiling(suites, fault, *options):
    return suites(*options, cases=CASES, faults={"compiles": {FAULTY: fault}})


def test_cases_are_compiled_before_their_turn_and_only_once(suites):
    run = compiling(suites, None)
    assert run.verdicts == dict.fromkeys(CASES, "pass")
    events = (suites.scratch / "events").read_text().splitlines()
    assert sorted(e for e in events if "compiled" in e) == sorted(f"compiled {c}" for c in CASES)
    assert events.index(f"compiled {CASES[-1]}") < events.index(f"ran {CASES[-2]}")


@pytest.mark.parametrize(("fault", "verdict"), [("raise", "error"), ("abort", "crash")])
def test_a_fault_in_compiling_costs_its_own_case(suites, fault, verdict):
    run = compiling(suites, fault)
    assert run.verdicts == dict.fromkeys(CASES, "pass") | {FAULTY: verdict}, run.output
    assert run.by_case[FAULTY]["status"].startswith("CUDNN_STATUS_")


def test_an_error_that_comes_once_in_compiling_is_not_lost(suites):
    run = compiling(suites, ["first time", "raise"])
    assert run.verdicts == dict.fromkeys(CASES, "pass") | {FAULTY: "intermittent"}, run.output


def test_a_crash_that_comes_once_names_all_that_were_being_compiled(suites):
    run = compiling(suites, ["first time", "abort"])
    (failed,) = (record for record in run.records if record["verdict"] != "pass")
    assert failed["verdict"] == "intermittent"
    assert FAULTY in failed["case"] + failed["reason"]


def test_a_case_that_is_declined_in_compiling_is_unsupported(suites):
    run = compiling(suites, "decline")
    assert run.verdicts == dict.fromkeys(CASES, "pass") | {FAULTY: "unsupported"}, run.output


def test_backends_work_side_by_side_and_each_fault_stays_on_its_test(suites):
    faults = {"two backends": True, CASES[1]: "meets the other"}
    faults[CASES[3]] = ["in", "second", "segfault"]
    faults[CASES[5]] = ["in", "standin", "wrong"]
    run = suites("--case-timeout", 30, cases=CASES, faults=faults)
    failed = {(r["case"], r["backend"]): r["verdict"] for r in run.records if r["failures"]}
    assert failed == {(CASES[3], "second"): "crash", (CASES[5], "standin"): "mismatch"}, run.output
    assert len(run.records) == 2 * len(CASES)


def test_a_crash_in_a_head_start_counts_though_the_card_is_cleared_meanwhile(suites):
    faults = {"two backends": True, "free bytes": 0, CASES[3]: ["in", "second", "no memory"]}
    faults[CASES[4]] = ["first time", "segfault"]
    run = suites(cases=CASES[:5], faults=faults, gpu=True)
    failed = {(r["case"], r["backend"]): r["verdict"] for r in run.records if r["failures"]}
    assert failed == {(CASES[4], "standin"): "intermittent"}, run.output


def test_a_job_whose_test_was_skipped_gives_no_answer_to_another(suites):
    pools = [f"pool-max-n{n}-c1-in4-kernel2-fp32-nchw" for n in range(1, 7)]
    faults = {"two backends": True, "pool-*": ["in", "second", "raise"]}
    run = suites(cases=[*pools, *CASES[:2]], faults=faults)
    own = [(r["case"], r["verdict"]) for r in run.records if r["backend"] == "second"]
    assert own == [(c, "error") for c in pools[:3]] + [(c, "pass") for c in CASES[:2]], run.output


def test_each_puzzle_is_solved_once_and_ahead_in_a_bounded_stock():
    solved = []

    def solve(case, reference, seed):
        solved.append((case, threading.current_thread()))
        return case, seed

    cases = [*map(parse_case, convs_numbered(3 * MOST_PUZZLES))]
    tests = [Puzzle(solve, case, None) for case in cases for _backend in range(3)]
    solver = Solver()
    for place, puzzle in enumerate(tests):
        solver.expect(tests[place:], seed=5)
        assert len(solver.ahead) <= MOST_PUZZLES
        assert solver.trials(puzzle, seed=5) == (puzzle.case, 5)
    assert [case for case, _ in solved] == cases
    assert threading.current_thread() not in {thread for _, thread in solved}


def test_a_reference_that_raises_ahead_does_so_in_its_own_turn():
    first, second = map(parse_case, convs_numbered(2))

    def solve(case, reference, seed):
        return 1 / (case != second)

    solver, puzzles = Solver(), [Puzzle(solve, case, None) for case in (first, second)]
    solver.expect(puzzles, seed=0)
    assert solver.trials(puzzles[0], seed=0) == 1
    with pytest.raises(ZeroDivisionError):
        solver.trials(puzzles[1], seed=0)
