from dataclasses import replace

import pytest

from cudnn_conformance.results.known import KnownIssues
from cudnn_conformance.results.known_file import KnownIssueError, read_known_issues
from cudnn_conformance.workers.messages import Framework
from tests.records import record
from tests.runs import ROOT, convs_numbered

HEAD = '[[issue]]\nid = "mine"\nreason = "Understood."\n'
FRAMEWORKS = dict.fromkeys(("torch", "cupy"), Framework("2.11.0+cu130", "9.19.0", "/lib"))


@pytest.fixture
def known(tmp_path):
    def read(conditions):
        (tmp_path / "known.toml").write_text(HEAD + conditions)
        return KnownIssues(read_known_issues(tmp_path / "known.toml"), FRAMEWORKS, "9.0")

    return read


@pytest.mark.parametrize(
    ("matching", "missing"),
    [
        ('backend = ["jax", "Torch"]', 'backend = "jax"'),
        ('suite = "conv"', 'suite = "pool"'),
        ('name = "conv-n2-*"', 'name = "conv-n3-*"'),
        ('engine = "wgrad:20"', 'engine = "dgrad:20"'),
        ("engine = 20", "engine = 2"),
        ('pass = "wgrad"', 'pass = "fwd"'),
        ('verdict = "mismatch"', 'verdict = "crash"'),
        ('status = "CUDNN_STATUS_EXECUTION_FAILED"', 'status = "CUDNN_STATUS_BAD_PARAM"'),
        ('cudnn = ">=9.14,<9.20"', 'cudnn = "9.1"'),
        ('framework = "2.11"', 'framework = ">=2.12"'),
        ('architecture = "sm_90"', 'architecture = "sm_80"'),
        ("max_share_of_bound = 10", "max_share_of_bound = 2"),
        ('case = { DTYPE = "FP16", rank = 2 }', 'case = { dtype = "fp16", rank = 3 }'),
        ('case = { in = ">=8", bias = false }', 'case = { in = ">8" }'),
        ("case = { uneven_padding = true }", "case = { h = 4 }"),
    ],
)
def test_each_condition_narrows_the_match(known, matching, missing):
    failure = record(
        "mismatch", status="CUDNN_STATUS_EXECUTION_FAILED_CUDART", share_of_bound={"dw": 3}
    )
    assert known(matching).annotated(failure).known == "mine"
    assert known(missing).annotated(failure).known is None


def test_a_known_engine_does_not_hide_a_new_one(known):
    both = [{"pass": "wgrad", "engine": 20}, {"pass": "dgrad", "engine": 7}]
    assert not known('engine = "wgrad:20"').annotated(record("mismatch", failed_engines=both)).known


def test_on_another_version_a_failure_only_resembles_the_issue(known):
    failure = known('engine = 20\ncudnn = "9.14"').annotated(record("mismatch"))
    assert (failure.known, failure.resembles) == (None, "mine")


def test_an_issue_is_stale_only_if_all_that_it_covers_ran_and_passed(known):
    issues = known('engine = "wgrad:20"')
    assert issues.stale([record("pass"), record("pass", engine=0)]) == {"mine": 1}
    assert issues.stale([record("pass"), record("mismatch")]) == {}
    assert issues.stale([record("pass", engine=0), record("unsupported")]) == {}
    assert issues.stale([replace(record("pass"), suite="speed")]) == {}
    assert known('engine = 20\ncudnn = "9.14"').stale([record("pass")]) == {}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (HEAD, "issue 1: it has no condition"),
        ('[[issue]]\nid = "a"\nsuite = "conv"', "it has no 'reason'"),
        (HEAD + 'backends = "torch"', "'backends' is not a key; did you mean 'backend'"),
        (HEAD + 'backend = "pytorch"', "backend = 'pytorch' is not valid"),
        (HEAD + "cudnn = 9.20", "no version range"),
        (HEAD + "case = { kernal = 3 }", "did you mean 'kernel'"),
        (HEAD + 'case = { dtype = "half" }', "dtype = 'half' is not valid"),
        (HEAD + "suite = conv", "line 4"),
        (HEAD.replace("[[issue]]", "[issue]"), r"must begin with the line \[\[issue\]\]"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, told):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(KnownIssueError, match=told):
        read_known_issues(tmp_path / "known.toml")


def test_every_issue_that_ships_is_in_the_findings():
    findings = (ROOT / "docs/findings.md").read_text()
    for entry in read_known_issues(ROOT / "suites/known_issues.toml"):
        assert f"`{entry['id']}`" in findings


def test_a_match_is_an_xfail_that_keeps_its_verdict_and_a_cure_is_noticed(suites, tmp_path):
    cases = convs_numbered(2)
    file = tmp_path / "mine.toml"
    file.write_bytes(("\ufeff" + HEAD + "\ncase = { n = 2 }").replace("\n", "\r\n").encode())
    run = suites("--known-issues", file, "-n", 1, cases=cases, faults={cases[1]: "wrong"})
    assert (run.code, run.verdicts[cases[1]]) == (0, "mismatch")
    assert [record["known"] for record in run.records] == [None, "mine"]
    assert "1 passed, 1 xfailed" in run.output
    assert "Understood." in run.output

    cured = suites("--known-issues", file, cases=cases)
    assert "The known issue mine looks stale" in cured.output
    assert cured.description["stale_known_issues"] == ["mine"]


@pytest.mark.parametrize(
    ("options", "later", "known"),
    [
        (("--repeat", 9), ["from", 9, "slightly wrong", "slightly wrong"], "mine"),
        (("--repeat", 9), ["from", 9, "slightly wrong", "wrong"], None),
        (("--soak", 0.06), ["from", 300, "slightly wrong", "abort"], None),
    ],
)
def test_a_known_failure_does_not_hide_a_worse_one_later(suites, tmp_path, options, later, known):
    (tmp_path / "mine.toml").write_text(HEAD + 'verdict = "mismatch"\nmax_share_of_bound = 200')
    (case,) = convs_numbered(1)
    run = suites(
        "--known-issues", tmp_path / "mine.toml", *options, cases=[case], faults={case: later}
    )
    assert (run.records[0]["known"], run.code) == (known, 0 if known else 1)
