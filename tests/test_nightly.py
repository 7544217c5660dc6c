import datetime
import json
import shutil
import subprocess
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from cudnn_conformance.upgrade.nightly import State, night_to_resume, phases
from tests.folders import failed, invoke, passed, write_run
from tests.runs import ROOT, Run, cut

CASE = "conv-n1-c2-k3-in5x4-kernel2x2-fp32-nchw"
HOME = "reports/nightly"


@pytest.fixture
def clock(monkeypatch):
    """The night's, stopped a day ahead, so that no machine is too slow for the phases."""
    stopped = SimpleNamespace(now=int(time.time()) + 24 * 3600)
    stand_in = SimpleNamespace(time=lambda: stopped.now)
    monkeypatch.setattr("cudnn_conformance.upgrade.nightly.phases.time", stand_in)
    return stopped


@pytest.fixture
def night(suites, clock, monkeypatch):
    monkeypatch.chdir(suites.scratch)
    # The stand-in is timed on the host, where a busy machine would show as a slowdown.
    (suites.scratch / "gate.toml").write_text("[thresholds]\nleast_microseconds = 1000000")

    def run(date, budget, *more, faults=None, cases=("--case", CASE)):
        options = ["--date", date] * bool(date) + ["--budget", budget, "-n", "0", *cases]
        options += more
        options += ["--config", "gate.toml", "-p", "tests.standins.plugin", "--backend", "standin"]
        result = invoke("nightly", *options, env=suites.command_environment(faults, gpu=True))
        return Run(result.exit_code, result.output, suites.scratch / HOME / "latest")

    return run


def test_nights_are_held_to_the_baseline_that_was_accepted(suites, night):
    home = suites.scratch / HOME
    first = night("2027-01-01", "0.03")
    assert first.code == 2
    assert "there is no baseline yet" in first.output
    written = [(first.folder / name).read_text() for name in ("gate.md", "report.html")]
    assert all("Unknown, as a side cannot be read." in text for text in (first.output, *written))
    names = {path.name for path in (first.folder / "phases").iterdir()}
    assert names == {"tier", "find", "speed", "repeats", "fuzz"}
    assert first.description["finished"]
    assert {r["origin"] for r in first.records} == {"user", "fuzz"}
    fuzzing = first.description["parts"][-1]["options"]
    assert (fuzzing["seed"], fuzzing["cases"]) == (20270101, [])
    assert all("--speed" in r["rerun"] for r in first.records if r["timing"])
    assert invoke("accept", "--home", home).exit_code == 0
    accepted = (home / "baseline/results.jsonl").read_bytes()

    second = night("2027-01-02", "0")
    assert second.code == 0, second.output
    assert "What changed in the environment\n  Nothing.\n" in second.output
    assert "engine sweep, repeats, fuzzing." in second.output
    assert {path.name for path in (second.folder / "phases").iterdir()} == {"tier", "find", "speed"}

    third = night("2027-01-03", "0", faults={CASE: "wrong"})
    assert third.code == 1
    assert (home / "baseline/results.jsonl").read_bytes() == accepted
    sighting = json.loads((third.folder / "history.json").read_text())[0]
    assert (sighting["case"], sighting["first"], sighting["last"]) == (CASE, *["2027-01-03"] * 2)
    junit = ElementTree.parse(third.folder / "junit.xml")
    counts = {suite.get("name"): suite.get("failures") for suite in junit.iter("testsuite")}
    assert counts == {"gate": "1", "tier": "1", "find": "1", "speed": "0"}
    assert "<h1>Regression</h1>" in (third.folder / "report.html").read_text()
    assert "cuDNN gate: regression" in (third.folder / "gate.md").read_text()


def test_a_night_that_was_cut_off_goes_on_where_it_was(suites, night, clock, monkeypatch):
    spend_on, deadlines = phases.Phases.spend_on, []

    def cut_in_the_fuzzing(self, command):
        ends = (word.partition("=")[2] for word in command if "deadline=" in word)
        deadlines.extend(float(end) - clock.now for end in ends)
        code = spend_on(self, command)
        if "--fuzz" in command and len(deadlines) == 3:
            cut(self.folder("fuzz"), records=2)
            self.state.spent += 0.5
            self.state.write(self.night)
            raise SystemExit(137)
        return code

    monkeypatch.setattr(phases.Phases, "spend_on", cut_in_the_fuzzing)
    assert night("2020-01-01", "0.025").code == 137
    folder = suites.scratch / HOME / "2020-01-01"
    tier, fuzzed = ((folder / f"phases/{n}/results.jsonl").read_bytes() for n in ("tier", "fuzz"))

    assert "was begun with --budget 0.025" in night(None, "1", "--resume").output
    with monkeypatch.context() as upgraded:
        upgraded.setenv("STANDIN_DRIVER", "590")
        assert "The night cannot go on" in night(None, "0.025", "--resume").output

    clock.now += 3600  # in the scheduler's queue
    resumed = night(None, "0.025", "--resume")
    assert deadlines == pytest.approx([1.35, 0.75, 1.5, 1, 1])
    assert resumed.output.count("Phase: ") == 1
    assert (resumed.folder.resolve(), resumed.description["finished"]) == (folder, True)
    assert (folder / "results.jsonl").read_bytes().startswith(tier)
    assert (folder / "phases/fuzz/results.jsonl").read_bytes().startswith(fuzzed[:-40])
    assert [r["origin"] for r in resumed.records].count("fuzz") == 7

    again = night("2020-01-01", "0.025", "--resume")
    assert (again.code, again.output.split(".")[0]) == (resumed.code, "This night is finished")


def test_a_night_that_ended_unfinished_does_not_hold_up_the_next(tmp_path):
    first, second = datetime.date(2027, 1, 1), datetime.date(2027, 1, 2)
    night = write_run(tmp_path / str(first), [passed()], finished=False)
    State(first, 0, [], every_gpu=False).write(night)
    assert night_to_resume(tmp_path, second, any_date=True) == night
    State(first, 0, [], every_gpu=False, exit_code=2).write(night)
    assert night_to_resume(tmp_path, second, any_date=True) is None
    assert night_to_resume(tmp_path, first, any_date=True) == night


@pytest.mark.parametrize(
    ("seconds_a_phase", "deadlines"),
    [(10, {"repeats": 65, "fuzz": 100}), (30, {"repeats": 95}), (40, {})],
)
def test_repeats_get_half_of_what_is_left_and_fuzzing_the_rest(seconds_a_phase, deadlines):
    state, planned = State(datetime.date(2027, 1, 1), 100, [], every_gpu=False), {}
    for name, phase in phases.plan(state):
        planned[name] = phase.ends_at
        state.spent += seconds_a_phase
    assert planned == {"tier": None, "speed": None, "find": 90, **deadlines}


def test_a_short_night_trims_the_tiers_find_and_says_so(suites, night, clock):
    def of_a_tier(date, budget):
        return night(date, budget, "-k", "convtranspose-n3-c5-k3-in9", cases=())

    assert [r["variant"] for r in of_a_tier("2027-01-01", "0.01").records] == ["", "find"]
    invoke("accept", "--home", suites.scratch / HOME)
    clock.now = 1
    short = of_a_tier("2027-01-02", "0")
    assert (short.code, [r["variant"] for r in short.records]) == (0, [""]), short.output
    assert "tests: 1 of the phase find." in short.output


def test_a_users_own_cases_are_never_trimmed_from_find(suites):
    run = suites("--select", "find", "--conformance-deadline", "1", cases=[CASE])
    assert run.verdicts == {CASE: "pass"}


def test_a_phase_that_is_trimmed_is_still_finished(suites):
    run = suites("--fuzz", "30", "--conformance-deadline", "1")
    assert "The budget left no time for 30 tests." in run.output
    description = run.description
    assert (description["finished"], description["planned"], description["trimmed"]) == (
        True,
        [],
        30,
    )


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--seed", "3"], "nightly takes no --seed"),
        (["--budget", "-5"], "--budget: -5 is not from 0"),
        (["--tier", "huge"], "--tier: 'huge' is not one of"),
    ],
)
def test_a_bad_option_leaves_no_night_behind(suites, options, told):
    result = suites.command("nightly", *options)
    assert result.returncode == 2
    assert told in result.stderr
    assert not list((suites.scratch / HOME).glob("*"))


def test_only_a_whole_run_becomes_the_baseline(tmp_path):
    assert "has no night yet" in invoke("accept", "--home", tmp_path).stderr
    write_run(tmp_path / "2027-01-09", [failed()])
    assert "no longer block: 1." in invoke("accept", "--home", tmp_path).stdout
    write_run(tmp_path / "2027-01-10", [passed()], finished=False)
    assert "Not accepted" in invoke("accept", "--home", tmp_path).stderr
    assert Run(0, "", tmp_path / "baseline").records[0]["verdict"] == "mismatch"


def test_accepting_a_run_twice_keeps_the_previous_baseline(tmp_path):
    old, new = write_run(tmp_path / "old", [failed()]), write_run(tmp_path / "new", [passed()])
    for run in (old, new, new, tmp_path / "baseline"):
        assert invoke("accept", run, "--home", tmp_path).exit_code == 0
    assert Run(0, "", tmp_path / "baseline.previous").records[0]["verdict"] == "mismatch"
    invoke("accept", tmp_path / "baseline.previous", "--home", tmp_path)
    assert Run(0, "", tmp_path / "baseline").records[0]["verdict"] == "mismatch"


@pytest.mark.parametrize("is_accepted", [False, True])
@pytest.mark.parametrize("name", ["baseline", "baseline.previous"])
def test_accept_moves_nothing_that_it_did_not_make(tmp_path, name, is_accepted):
    runs = [write_run(tmp_path / f"run{n}", [passed()]) for n in range(3)]
    for run in runs[: 2 * is_accepted]:
        invoke("accept", run, "--home", tmp_path)
    (tmp_path / name).mkdir(exist_ok=True)
    (notes := tmp_path / name / "notes.txt").write_text("mine")
    refused = invoke("accept", runs[2], "--home", tmp_path)
    assert (refused.exit_code, notes.read_text()) == (2, "mine")
    assert "move it away first" in refused.stderr


def test_a_night_replaces_no_file_with_its_link(tmp_path):
    (tmp_path / "latest").write_text("mine")
    assert "is no link" in invoke("nightly", "--home", tmp_path).stderr


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_is_valid():
    subprocess.run(["actionlint"], cwd=ROOT, check=True)
