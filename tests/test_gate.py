import json
from itertools import count

import pytest
from msgspec.structs import replace

from cudnn_conformance.doctor.variables import numerics_of
from cudnn_conformance.upgrade.gate.statistics import chance_of_so_many
from tests.folders import (
    CASE,
    OTHER,
    card,
    failed,
    gate,
    invoke,
    kinds,
    passed,
    swept,
    timed,
    write_run,
    wrong,
)

FALLBACK = {"verdict": "fallback", "cudnn": False}
UNSUPPORTED = {"verdict": "unsupported", "cudnn": False, "reason": "declined"}
CPU = {"gpu": None, "cudnn": False}
ERROR = {"verdict": "error", "status": "CUDNN_STATUS_EXECUTION_FAILED"}
FLAKE = failed(failures=2, attempts=9)
B200 = card("B200", "node2")
ABORT = failed("crash", signal="SIGABRT")
STARVED = {"verdict": "unsupported", "out_of_memory": True}
FUZZED = {"origin": "fuzz", "case": CASE.replace("n2", "n3")}


def without(engine, why):
    return swept(ran={5, 7, 9} - {engine}, not_run={why: {str(engine): 1}})


@pytest.fixture
def folder(tmp_path):
    numbers = count()
    # With one sound test, so that each run has gone through cuDNN.
    return lambda records, **keys: write_run(
        tmp_path / f"run{next(numbers)}", [*records, passed(OTHER)], **keys
    )


CHANGES = {
    "nothing": ([passed()], [passed()], 0, []),
    "a new failure": ([passed()], [failed()], 1, ["new-failure"]),
    "a new known failure": ([passed()], [failed(known="an-issue")], 1, ["new-failure"]),
    "a new test that fails": ([], [failed()], 1, ["new-failure"]),
    "an old failure": ([failed()], [failed()], 0, []),
    "an old failure on another engine": ([failed()], [failed(engine=7)], 1, ["new-failure"]),
    "an old failure of another kind": ([failed()], [failed(**ERROR)], 1, ["new-failure"]),
    "an old failure, now garbage": (
        [failed(share_of_bound={"dx": 1.2})],
        [failed(share_of_bound={"dx": None})],
        1,
        ["new-failure"],
    ),
    "old garbage of another size": (
        [failed(share_of_bound={"dx": 1e4})],
        [failed(share_of_bound={"dx": 1e9})],
        0,
        [],
    ),
    "an old error in other words": (
        [failed("error", reason="no kernel")],
        [failed("error", reason="illegal address")],
        1,
        ["new-failure"],
    ),
    "a crash behind an old flake": (
        [failed(failures=2, attempts=9)],
        [replace(FLAKE, symptoms=[*FLAKE.symptoms, *failed("crash", failures=1).symptoms])],
        1,
        ["new-intermittent"],
    ),
    "an old flake, now always": ([failed(failures=1)], [failed()], 1, ["new-failure"]),
    "a second bad card": (
        [failed(), passed(gpu=card(index=1))],
        [failed(), failed(gpu=card(index=1))],
        1,
        ["new-failure"],
    ),
    "an old failure on one more card": ([failed()], [failed(), failed(gpu=card(index=1))], 0, []),
    "an old failure, now on another model too": (
        [failed(), passed(OTHER, gpu=B200)],
        [failed(), failed(gpu=B200), passed(OTHER, gpu=B200)],
        0,
        [],
    ),
    "a bad engine that found no memory": (
        [swept(7)],
        [replace(swept(), engines={"dgrad": {"ran": {"5": 1}, "out_of_memory": 1}})],
        2,
        [],
    ),
    "an old failure, and NaN in another tensor": (
        [failed()],
        [failed(symptoms=[wrong(), wrong("not-finite", "y", pass_name="fwd")])],
        1,
        ["new-failure"],
    ),
    "an old wrong value, now NaN": (
        [failed()],
        [failed(symptoms=[wrong("not-finite")])],
        1,
        ["new-failure"],
    ),
    "an old bad engine that now changes its input too": (
        [swept(7)],
        [
            replace(
                swept(7),
                symptoms=[*swept(7).symptoms, wrong("input-changed", "w", "dgrad:7", swept=True)],
            )
        ],
        1,
        ["new-failure"],
    ),
    "an old failure that lost a symptom": (
        [failed(symptoms=[wrong(), wrong("not-finite")])],
        [failed()],
        0,
        [],
    ),
    "an old error on integers, now far larger": (
        [failed(symptoms=[wrong(share_of_bound=None, error=0.0005)])],
        [failed(symptoms=[wrong(share_of_bound=None, error=7.5)])],
        1,
        ["new-failure"],
    ),
    "an old crash": ([ABORT], [ABORT], 0, []),
    "an old crash by another signal": (
        [ABORT],
        [failed("crash", signal="SIGSEGV")],
        1,
        ["new-failure"],
    ),
    "an engine that is now out of memory": ([swept()], [without(7, "out-of-memory")], 2, []),
    "an engine that is now skipped": ([swept()], [without(7, "skipped")], 2, []),
    "a new engine that is out of memory": ([swept()], [without(70, "out-of-memory")], 2, []),
    "a new engine that no such card holds": ([swept()], [without(70, "too-large")], 0, []),
    "an engine that ran, and is now too large": ([swept()], [without(7, "too-large")], 2, []),
    "an engine out of memory on both sides": (
        [without(7, "out-of-memory")],
        [without(7, "out-of-memory")],
        0,
        [],
    ),
    "an old broken engine with more to skip": (
        [swept(7)],
        [swept(7, not_run={"skipped": {"7": 3}})],
        0,
        [],
    ),
    "a pinned engine that is now out of memory": (
        [replace(swept(), variant="dgrad:7")],
        [replace(swept(ran=[], history=[STARVED], **UNSUPPORTED), variant="dgrad:7")],
        2,
        [],
    ),
    "a fuzzed case like an issue that the baseline shows": (
        [swept(7, resembles="an-issue")],
        [swept(7, resembles="an-issue"), swept(7, **FUZZED, resembles="an-issue")],
        0,
        [],
    ),
    "a fuzzed case like an issue that the baseline lacks": (
        [swept(7, resembles="another")],
        [swept(7, resembles="another"), swept(7, **FUZZED, resembles="an-issue")],
        1,
        ["new-failure"],
    ),
    "a new test like an issue that the baseline shows": (
        [swept(7, known="an-issue")],
        [swept(7, resembles="an-issue"), failed(engine=7, resembles="an-issue")],
        0,
        [],
    ),
    "a test that passed, like an issue that the baseline shows": (
        [swept(7, known="an-issue"), passed()],
        [swept(7, known="an-issue"), failed(engine=7, known="an-issue")],
        1,
        ["new-failure"],
    ),
    "one slow card": (
        [timed(100, gpu=card(index=n)) for n in range(4)],
        [timed(200 if n == 2 else 100, gpu=card(index=n)) for n in range(4)],
        1,
        ["slowdown"],
    ),
    "a failure gone": ([failed()], [passed()], 0, ["fixed"]),
    "a failure that no longer runs": ([failed()], [passed(**UNSUPPORTED)], 1, ["unsupported"]),
    "a new flake": (
        [passed(attempts=1000)],
        [failed(failures=2, attempts=1000)],
        1,
        ["new-intermittent"],
    ),
    "an old flake": (
        [failed(failures=5, attempts=1000)],
        [failed(failures=9, attempts=1000)],
        0,
        [],
    ),
    "an old flake, ten times as often": (
        [failed(failures=5, attempts=1000)],
        [failed(failures=50, attempts=1000)],
        1,
        ["new-intermittent"],
    ),
    "an old flake that was not seen": ([failed(failures=1, attempts=4)], [passed()], 0, []),
    "an old flake, well and truly gone": (
        [failed(failures=50, attempts=1000)],
        [passed(attempts=1000)],
        0,
        ["fixed"],
    ),
    "to fallback": ([passed()], [passed(**FALLBACK)], 1, ["fallback"]),
    "from fallback": ([passed(**FALLBACK)], [passed()], 0, ["fixed"]),
    "to unsupported": ([passed()], [passed(**UNSUPPORTED)], 1, ["unsupported"]),
    "an error that grew": (
        [passed()],
        [passed(share_of_bound={"y": 0.3, "dx": 0.6})],
        0,
        ["error-growth"],
    ),
    "an error that moved": ([passed()], [passed(share_of_bound={"y": 0.5, "dx": 0.1})], 0, []),
    "a new engine beside an old one": ([swept(7)], [swept(7, 9)], 1, ["new-failure"]),
    "one engine for another": ([swept(7)], [swept(9)], 1, ["new-failure", "fixed"]),
    "find meets an old bad engine": (
        [swept(7), passed(variant="find")],
        [swept(7), failed(engine=7, variant="find")],
        0,
        [],
    ),
    "find meets an old bad engine that it had no time for": (
        [swept(7)],
        [swept(7), failed(engine=7, variant="find")],
        0,
        [],
    ),
    "find meets a new bad engine that it had no time for": (
        [swept(7)],
        [swept(7), failed(engine=9, variant="find")],
        1,
        ["new-failure"],
    ),
    "find is lost, and not to a budget": ([passed(), passed(variant="find")], [passed()], 2, []),
    "get meets an old bad engine": (
        [swept(7), passed()],
        [swept(7), failed(engine=7)],
        1,
        ["new-failure"],
    ),
    "a pinned engine withdrawn": (
        [replace(swept(7), variant="dgrad:7")],
        [replace(swept(ran=[], **UNSUPPORTED), variant="dgrad:7")],
        0,
        ["fixed"],
    ),
    "fuzzed cases come and go": ([passed(origin="fuzz")], [], 0, []),
    "a fuzzed failure": ([failed(origin="fuzz")], [failed(origin="fuzz")], 1, ["new-failure"]),
    "a fuzzed known failure": ([], [swept(7, origin="fuzz", known="an-issue")], 0, []),
    "one bad card": ([passed()], [passed(), failed(gpu=card(index=1))], 1, ["new-intermittent"]),
    "slower": ([timed(100)], [timed(120)], 1, ["slowdown"]),
    "faster": ([timed(120)], [timed(100)], 0, ["fixed"]),
    "slower, below the threshold": ([timed(100)], [timed(108)], 0, []),
    "slower, within the noise": ([timed(100, spread=20)], [timed(120, spread=20)], 0, []),
    "slower, by two microseconds": ([timed(4, spread=0)], [timed(6, spread=0)], 0, []),
    "more memory": ([timed(100)], [timed(100, mebibytes=40)], 1, ["memory-growth"]),
    "a little more memory": ([timed(100)], [timed(100, mebibytes=15)], 0, []),
    "a slow first call": ([timed(100)], [timed(100, first_call=5)], 0, ["first-call"]),
}


@pytest.mark.parametrize(("before", "after", "code", "expected"), CHANGES.values(), ids=CHANGES)
def test_each_change_gets_its_verdict(folder, before, after, code, expected):
    decision = gate(folder(before), folder(after))
    assert (decision["exit_code"], kinds(decision)) == (code, expected)


def test_fishers_test_gives_the_textbook_value():
    assert chance_of_so_many(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert chance_of_so_many(3, 4, 1, 4) == pytest.approx(17 / 70)


def test_the_gate_says_who_chose_an_engine(folder):
    plain = [passed(engine=7, backend="jax"), passed(engine=5)]
    decision = gate(folder([swept(), *plain]), folder([swept(7, 9), *plain]))
    assert {c["engine"]: c["chosen_by"] for c in decision["changes"]} == {
        "dgrad:7": ["jax"],
        "dgrad:9": [],
    }


def test_the_terminal_shows_the_environment_the_engines_and_what_was_not_tested(folder):
    before = folder([timed(100), swept(9)], cudnn="9.14.0")
    after = folder([timed(150, engine=8), swept(7, ran=[5, 7])], driver="590")
    text = " ".join(invoke("gate", before, after).stdout.split())
    for words in (
        "driver 580 -> 590",
        "cuDNN in torch, cupy 9.14.0 -> 9.19.0",
        "only the sweep reached this engine",
        "dgrad from 100.0 µs to 150.0 µs (+50%); engine dgrad:5 before, dgrad:8 after",
        "that engine is no longer offered",
        "REGRESSION. New failures: 1; Slowdowns: 1. New defects: 1, of which default settings meet "
        "0. On both sides: none. An errata file keeps PyTorch and XLA off the engines of 1 of the ",
        "Not tested: backends: tensorflow, jax; "
        "ops: convtranspose, bnorm, rnn, attention, gridsample, ctc; types: fp64, fp32, tf32",
        "fp8 attention, paged attention",
    ):
        assert words in text


def test_coverage_counts_the_form_that_cudnn_was_given(folder):
    call = {"operation": "fwd", "engine": 5, "dtype": "fp32", "layout": "nhwc"}
    run = folder([passed(passes={"fwd": {"cudnn": True, "calls": [call]}})])
    not_tested = gate(run, run)["not_tested"]
    assert not_tested["types"] == ["fp64", "tf32", "fp16", "int8"]
    assert not_tested["layouts"] == ["nchw", "bhsd", "bshd"]


def test_text_from_errors_stays_text(folder):
    runs = folder([passed()]), folder([failed("error", reason="a `b` <img src=x> \x1b[2J [c](d)")])
    assert "\x1b[2J" not in invoke("gate", *runs).stdout
    assert (
        "`` dgrad: a `b` <img src=x> \\x1b[2J [c](d);"
        in invoke("gate", *runs, "--format", "markdown").stdout
    )


def cut_a_line(folder):
    file = folder / "results.jsonl"
    file.write_text(file.read_text()[:-40])


def drop_a_line(folder):
    file = folder / "results.jsonl"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))


def edit(**keys):
    def spoil(folder):
        file = folder / "run.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | keys))

    return spoil


FLAWS = {
    "is unfinished": edit(finished=False),
    "1 test of its plan left no record": drop_a_line,
    "has lost 1 of its 3 records": edit(records=3),
    "uncorrected memory errors": edit(soak={"new_ecc_errors": {"uncorrected": 1}}),
    "lacks 2 of its shards": edit(options={"shard": [1, 3]}),
    "is damaged at line 2": cut_a_line,
    "this release reads 1": edit(format=2),
    "run.json is damaged": edit(environment=None),
    "results.jsonl: No such file": lambda folder: (folder / "results.jsonl").unlink(),
    "is not a run's folder": lambda folder: (folder / "run.json").unlink(),
    "not a JSON object": lambda folder: (folder / "run.json").write_text("{"),
}


@pytest.mark.parametrize("side", [0, 1], ids=["before", "after"])
@pytest.mark.parametrize("reason", FLAWS)
def test_a_run_that_is_not_whole_is_never_safe(folder, reason, side):
    runs = [folder([passed()]), folder([passed()])]
    FLAWS[reason](runs[side])
    decision = gate(*runs)
    assert decision["exit_code"] == 2
    assert reason in " ".join(decision["missing_evidence"])


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ([passed()], [], f"1 test, such as {CASE} (torch)"),
        ([passed(backend="jax")], [], "the backend jax is lost"),
        ([passed(backend="jax", origin="fuzz")], [], "the backend jax is lost"),
        ([], [passed(gpu=B200)], "B200 has no baseline; --across-models"),
        ([passed(gpu=B200)], [], "B200 was not tested this time"),
    ],
)
def test_what_was_lost_is_missing_evidence(folder, before, after, reason):
    decision = gate(folder(before), folder(after))
    assert decision["exit_code"] == 2
    assert reason in " ".join(decision["missing_evidence"])


@pytest.mark.parametrize("lack", ["no folder", "cut off", "no such model"])
def test_failures_that_no_baseline_speaks_for_are_listed_as_neither_new_nor_old(folder, lack):
    before, after = folder([]), folder([failed(gpu=B200 if lack == "no such model" else card())])
    if lack == "no folder":
        before /= "absent"
    elif lack == "cut off":
        FLAWS["is unfinished"](before)
    decision = gate(before, after)
    assert decision["exit_code"] == 2
    assert [(own["new"], own["tests"]) for own in decision["defects"]] == [(None, 1)]
    text = invoke("gate", before, after).stdout
    assert "Not compared, and met by default\n" in text
    assert "\nDefects not compared: 1, of which default settings meet 1.\n" in text
    assert "none" not in text


def test_defects_that_were_not_compared_are_counted_beside_the_others(folder):
    text = invoke("gate", folder([failed()]), folder([failed(), failed(gpu=B200)])).stdout
    one = "1, of which default settings meet 1."
    assert f"New defects: none. On both sides: {one} Defects not compared: {one}" in text


def test_a_card_that_is_gone_is_missing_evidence_where_each_was_tested(folder):
    both = [passed(), passed(gpu=card(index=1))]
    assert gate(folder(both), folder([passed()]))["exit_code"] == 0
    decision = gate(folder(both, options={"every_gpu": True}), folder([passed()]))
    assert decision["missing_evidence"] == ["only 1 of the baseline's 2 cards were tested"]


def test_a_regression_outranks_missing_evidence_but_needs_its_baseline(folder):
    assert gate(folder([passed()]), folder([failed()], finished=False))["exit_code"] == 1
    assert gate(folder([], finished=False), folder([failed()]))["exit_code"] == 2


def test_runs_without_cudnn_vouch_for_nothing(tmp_path):
    cpu, fallback = (
        write_run(tmp_path / n, [passed(**keys)]) for n, keys in (("a", CPU), ("b", FALLBACK))
    )
    assert "--allow-cpu" in gate(cpu, cpu)["missing_evidence"][0]
    allowed = gate(cpu, cpu, "--allow-cpu")
    assert (allowed["exit_code"], allowed["not_tested"]["checks"][0]) == (0, "cuDNN")
    assert "went through cuDNN" in gate(fallback, fallback, "--allow-cpu")["missing_evidence"][0]


def test_two_fuzzed_runs_compare_nothing(tmp_path):
    runs = (write_run(tmp_path / name, [passed(origin="fuzz")]) for name in "ab")
    decision = gate(*runs)
    assert decision["exit_code"] == 2
    assert decision["missing_evidence"] == [
        "no test was compared, as a fuzzed case has no baseline"
    ]


@pytest.mark.parametrize(
    ("failing", "passing", "told"),
    [(175, 0, "175 of 176 tests"), (12, 500, "12 of 13 tests of torch"), (3, 0, "")],
)
def test_runs_in_which_nearly_everything_fails_vouch_for_nothing(folder, failing, passing, told):
    cases = [CASE.replace("n2", f"n{n}") for n in range(1, 501)]
    records = [failed(**ERROR, case=case) for case in cases[:failing]]
    records += [passed(case, backend="jax") for case in cases[:passing]]
    decision = gate(folder(records), folder(records))
    assert decision["exit_code"] == (2 if told else 0)
    assert told in " ".join(decision["missing_evidence"])


@pytest.mark.parametrize(("starved", "code"), [(1, 0), (19, 2)])
def test_tests_that_ran_out_of_memory_are_not_compared(folder, starved, code):
    cases = [CASE.replace("n2", f"n{n}") for n in range(1, 21)]
    records = [passed(case, history=[STARVED], **UNSUPPORTED) for case in cases[:starved]]
    records += map(passed, cases[starved:])
    decision = gate(folder(records), folder(records))
    assert (decision["exit_code"], decision["compared"]) == (code, 21 - starved)
    assert len(decision["not_tested"]["tests"]) == starved


def test_a_side_that_mixes_two_cudnns_vouches_for_neither(folder, tmp_path):
    parts = folder([passed()], cudnn="9.14.0"), folder([passed()])
    invoke("merge", *parts, "-o", tmp_path / "both")
    logs = [passed(library={"version": version}) for version in ("9.14.0", "9.19.0")]
    for mixed in (tmp_path / "both", folder(logs)):
        decision = gate(parts[1], mixed)
        assert decision["exit_code"] == 2
        assert "mixes versions of cuDNN in torch: 9.14.0, 9.19.0" in decision["missing_evidence"][0]


def test_the_gate_names_what_a_safe_verdict_leaves_out(folder):
    before = folder([swept()], options={"seed": 0})
    decision = gate(before, folder([without(70, "too-large"), passed()], options={"seed": 4}))
    assert decision["exit_code"] == 0
    assert decision["not_tested"]["engines"] == [f"dgrad:70 on {CASE} (too large for the card)"]
    assert [test["backend"] for test in decision["without_baseline"]] == ["torch"]
    seeds, new_tests = decision["notes"]
    assert "different seeds, 0 and 4" in seeds
    assert f"1 test, such as {CASE} (torch)" in new_tests


@pytest.mark.parametrize(
    ("keys", "gpu", "is_a_change"),
    [
        ({}, card(), False),
        ({}, card(host="node2"), False),
        ({"cudnn": "9.20.0"}, card(), True),
        ({"variables": {"NVIDIA_TF32_OVERRIDE": "0"}}, card(), True),
    ],
)
def test_the_verdict_says_first_if_no_change_was_tested(folder, keys, gpu, is_a_change):
    runs = folder([passed()]), folder([passed(gpu=gpu)], **keys)
    assert gate(*runs)["change_tested"] == is_a_change
    heading = invoke("gate", *runs, "--format", "markdown").stdout.splitlines()[0]
    assert ("no change was tested" not in heading) == is_a_change
    assert ("SAFE. No change was tested" not in invoke("gate", *runs).stdout) == is_a_change


def test_variables_that_change_numerics_are_recorded_and_compared(suites, monkeypatch):
    before = suites(cases=[CASE], gpu=True)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    assert gate(before.folder, suites(cases=[CASE], gpu=True).folder)["environment"] == [
        {"fact": "NVIDIA_TF32_OVERRIDE in standin", "before": "-", "after": "0"}
    ]


def test_an_errata_file_counts_by_what_it_holds(tmp_path):
    variables, seen = {"CUDNN_ERRATA_JSON_FILE": str(file := tmp_path / "errata.json")}, []
    assert numerics_of("torch", variables) == {}
    for text in ("[1]", "[2]", "[1]"):
        file.write_text(text)
        seen.append(numerics_of("torch", variables)["CUDNN_ERRATA_JSON_FILE"])
    assert seen[0] == seen[2] != seen[1]


def test_a_waiver_must_cover_every_symptom(folder, tmp_path):
    (config := tmp_path / "gate.toml").write_text('[[waiver]]\nreason = "x"\nkind = "wrong-value"')
    before, both = folder([passed()]), failed(symptoms=[wrong(), wrong("not-finite")])
    assert gate(before, folder([failed()]), "--config", config)["exit_code"] == 0
    assert gate(before, folder([both]), "--config", config)["exit_code"] == 1


def test_models_are_compared_only_on_request(tmp_path):
    before = write_run(tmp_path / "a", [passed()])
    after = write_run(tmp_path / "b", [failed(gpu=card("B200"))])
    assert gate(before, after)["exit_code"] == 2
    assert gate(before, after, "--across-models")["exit_code"] == 1


def test_files_as_an_editor_saves_them_read_the_same(folder):
    before, after = folder([timed(100)]), folder([timed(150, engine=7)])
    clean = gate(before, after)
    for file in (*before.iterdir(), *after.iterdir()):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert gate(before, after) == clean


def test_thresholds_and_waivers_come_from_a_file(folder, tmp_path):
    (config := tmp_path / "gate.toml").write_text(
        "[Thresholds]\nslowdown = 0.6\nerror_growth_blocks = true\n"
        '[[waiver]]\nreason = "We block it."\nengine = "DGRAD:7"\nname = "conv-*-fp16-*"\n'
        '[[Waiver]]\nreason = "Too late."\nengine = "dgrad:9"\nexpires = 2020-01-01\n'
        '[[waiver]]\nreason = "Elsewhere."\nengine = 9\ngpu = "*B200*"\n'
        '[[waiver]]\nreason = "Understood."\nknown = "*"\n'
    )
    before = folder([timed(100), swept(), passed()])
    assert (
        gate(before, folder([timed(150), swept(7), passed()]), "--config", config)["exit_code"] == 0
    )
    after = folder([timed(100), swept(7, 9), passed(share_of_bound={"dx": 0.9})])
    decision = gate(before, after, "--config", config)
    assert [(c["engine"], c["blocks"], c["waiver"]) for c in decision["changes"]] == [
        ("dgrad:9", True, None),
        ("dgrad:7", False, "We block it."),
        (None, True, None),
    ]
    assert decision["notes"] == [
        "The waiver 'Too late.' expired on 2020-01-01.",
        "The waiver 'Elsewhere.' matched nothing.",
        "The waiver 'Understood.' matched nothing.",
    ]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[[waiver]]\nengine = "dgrad:7"', "waiver 1: it has no 'reason'"),
        ('[[waiver]]\nreason = "All."', "it would waive everything"),
        ('[[waiver]]\nreason = "x"\nengin = 7', "did you mean 'engine'?"),
        ('[[waiver]]\nreason = "x"\nchange = "lost"', "change = 'lost' is not valid"),
        ('[[waiver]]\nreason = "x"\nengine = 7\nexpires = "soon"', "is no date"),
        ('[thresholds]\nslowdown = "10%"', "thresholds: slowdown: Expected `float`, got `str`"),
        ("[thresholds]\nslowdown = 10", "slowdown: Expected `float` <= 5"),
        ("slowdown = 0.1", "'slowdown' is not a key here"),
        ("[thresholds", "gate.toml: "),
    ],
)
def test_a_bad_config_gets_one_line(folder, tmp_path, text, told):
    (config := tmp_path / "gate.toml").write_text(text)
    result = invoke("gate", folder([]), folder([]), "--config", config)
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert told in line
