import pytest
from msgspec.structs import replace

from cudnn_conformance.records.known import KnownIssues
from cudnn_conformance.records.known_file import read_known_issues
from cudnn_conformance.records.toml_file import TomlError
from tests.folders import as_read, failed, passed, wrong
from tests.runs import convs_numbered

HEAD = '[[issue]]\nid = "mine"\nreason = "Understood."\n'
VERSIONS = {"torch": {"framework": "2.11.0+cu130", "cudnn": "9.19.0", "keras": "3.16.1"}}
CASE = "conv-n2-c4-k4-in8x7-kernel3x3-pad0+1x1-fp16-nchw"
SYMPTOM = wrong(tensor="dw", engine="wgrad:20", pass_name="wgrad", error=0.5)


def failure(*symptoms):
    return as_read(failed(case=CASE, symptoms=symptoms or [SYMPTOM]))


@pytest.fixture
def known(tmp_path):
    def read(conditions):
        (tmp_path / "known.toml").write_text(HEAD + conditions)
        return KnownIssues(read_known_issues(tmp_path / "known.toml"), VERSIONS, "9.0")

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
        ('tensor = ["db", "DW"]', 'tensor = "db"'),
        ('kind = "wrong-value"', 'kind = "not-finite"'),
        ('engine = "20"', 'engine = "none"'),
        ('message = "DW is"', 'message = "dx is"'),
        ("max_error = 1", "max_error = 0.1"),
        ('keras = "3.16"', 'keras = "3.17"'),
        ('case = { positions = "!%32", c_per_group = 4 }', 'case = { positions = "!%7" }'),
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
    record = failure(replace(SYMPTOM, status="CUDNN_STATUS_EXECUTION_FAILED_CUDART"))
    assert known(matching).annotated(record).known == "mine"
    assert known(missing).annotated(record).known is None


@pytest.mark.parametrize(("scale", "issue"), [("0.125", "mine"), ("<0.01", None)])
def test_a_scale_that_the_id_leaves_out_has_its_true_value(known, scale, issue):
    record = as_read(failed(case="attention-n1-heads1-q2-d64-fp16-bhsd", symptoms=[SYMPTOM]))
    assert known(f'case = {{ scale = "{scale}" }}').annotated(record).known == issue


def test_a_known_engine_does_not_hide_a_new_one(known):
    assert not known('engine = "wgrad:20"').annotated(failure(SYMPTOM, wrong())).known


def test_on_another_version_a_failure_only_resembles_the_issue(known):
    issues = known('engine = 20\ncudnn = "9.14"')
    record = issues.annotated(failure())
    assert (record.known, record.resembles) == (None, "mine")
    assert issues.annotated(failure(SYMPTOM, wrong())).resembles is None


def test_an_issue_is_stale_only_if_all_that_it_covers_ran_and_passed(known):
    issues = known("engine = 20")
    ran, other = as_read(passed(engine=20)), as_read(passed())
    assert issues.stale([ran, other]) == {"mine": 1}
    assert issues.stale([ran, failure()]) == {}
    assert issues.stale([other, replace(ran, verdict="unsupported")]) == {}
    assert issues.stale([replace(ran, suite="speed")]) == {}
    assert known('engine = 20\ncudnn = "9.14"').stale([ran]) == {}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (HEAD, "issue 1: it has no condition"),
        ('[[issue]]\nid = "a"\nsuite = "conv"', "it has no 'reason'"),
        (HEAD + 'backends = "torch"', "'backends' is not a key here; did you mean 'backend'"),
        (HEAD + 'backend = "pytorch"', "backend = 'pytorch' is not valid"),
        (HEAD + "cudnn = 9.20", "issue 1: cudnn: Expected `str`, got `float`"),
        (HEAD + 'cudnn = "nine"', "no version range"),
        (
            HEAD + "suite = \u201cconv\u201d",
            'line 4.*: suite = \u201cconv\u201d; write quotes as "',
        ),
        (HEAD + "some_cases = False", "some_cases = False; write true and false in lower case"),
        (HEAD + 'suite = "conv"\nSuite = "pool"', "'suite' is given twice"),
        (HEAD + "case = { n = 1, N = 2 }", "'n' is given twice"),
        (HEAD + "case = { kernal = 3 }", "did you mean 'kernel'"),
        (HEAD + 'case = { dtype = "half" }', "dtype = 'half' is not valid"),
        (HEAD + 'case = { kv = "%128=200" }', "remainder that is not below its divisor"),
        (HEAD + "suite = conv", "line 4"),
        (HEAD.replace("[[issue]]", "[issue]"), r"must begin with the line \[\[issue\]\]"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, told):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(TomlError, match=told):
        read_known_issues(tmp_path / "known.toml")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_headings_in_any_letter_case_make_one_list(tmp_path, newline):
    headings = ("[[issue]]", "[[Issue]]", "[[ ISSUE ]]")
    tables = (
        f'{h}\nID = "{n}"\nreason = "x"\n[issue.case]\nn = {n}\n' for n, h in enumerate(headings)
    )
    (tmp_path / "known.toml").write_text("".join(tables), newline=newline)
    entries = read_known_issues(tmp_path / "known.toml")
    assert [(e["id"], e["case"]) for e in entries] == [(n, {"n": [n]}) for n in "012"]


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
