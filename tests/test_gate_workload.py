"""The gate on a program's own calls, and on whom a defect reaches."""

import json

import pytest
from msgspec import to_builtins

from cudnn_conformance.capture.workload import workload_in
from cudnn_conformance.ops.lists import read_lines
from tests.folders import CASE, OTHER, failed, invoke, passed, swept, timed, write_run, wrong
from tests.runs import convs_numbered

SECOND = CASE.replace("n2", "n3")
FILE = f"""# cuDNN's calls in: python
{CASE}  # 1,200 calls: fwd 200, dgrad 1,000; with gaps in a tensor
{SECOND}  # 600 calls: dgrad 600
{OTHER}  # 100 calls: fwd 100

# No case id for cudnnSoftmaxForward: {{}} calls
# The program was still running.
"""
OUTSIDE = {"verdict": "fallback", "cudnn": False}


def workload_of(tmp_path, text):
    (tmp_path / "mine.txt").write_bytes(text.encode())
    return workload_in(read_lines(tmp_path / "mine.txt"))


def sides(tmp_path, before, after, text=None, **options):
    options |= {"workload": to_builtins(workload_of(tmp_path, text))} if text else {}
    runs = (("before", before), ("after", after))
    return [write_run(tmp_path / name, records, options=options) for name, records in runs]


def decision(folders):
    return json.loads(invoke("gate", *folders, "--format", "json").stdout)


def test_the_verdict_leads_with_the_workload_weighted_by_its_calls(tmp_path):
    shared = [passed(), failed(case=SECOND), passed(OTHER, **OUTSIDE)]
    before = [*shared, timed(100), timed(10, case=SECOND)]
    after = [*shared, timed(105), timed(5, case=SECOND)]
    folders = sides(tmp_path, before, after, FILE.format(100))
    result = invoke("gate", *folders)
    told = [
        "Tested: 90% of the program's cuDNN calls (1,800 of 2,000).",
        f"Wrong on the baseline: 600 calls, of {SECOND} (torch).",
        f"Wrong on the candidate: 600 calls, of {SECOND} (torch).",
        "cuDNN's time in torch: 106.00 ms before, 108.00 ms after (+1.9%), over 80% of the calls.",
        "Not tested, as it has no id: cudnnSoftmaxForward (100 calls).",
        f"Not tested on cuDNN: 100 calls, of {OTHER}.",
        "Tested as the plain case, although the program had gaps in a tensor: 1,200 calls.",
        "The capture may lack calls. The program was still running.",
    ]
    assert (result.exit_code, result.stdout.splitlines()[4:12]) == (0, [f"  {t}" for t in told])
    assert told[0] in invoke("gate", *folders, "--format", "markdown").stdout.splitlines()[2]
    invoke("report", *folders, "-o", tmp_path / "page.html")
    assert "<li>Not tested, as it has no id: cudnnSoftmax" in (tmp_path / "page.html").read_text()
    assert decision(folders)["workload"]["without_id"] == {"cudnnSoftmaxForward": 100}


def test_a_short_time_keeps_its_digits(tmp_path):
    folders = sides(tmp_path, [passed(), timed(48)], [passed(), timed(52)], CASE)
    assert "48.00 µs before, 52.00 µs after (+8.3%)" in invoke("gate", *folders).stdout


@pytest.mark.parametrize(("without_id", "code"), [("1,700", 0), ("1,701", 2)])
def test_with_most_calls_untested_it_cannot_tell(tmp_path, without_id, code):
    records = [passed(), passed(SECOND), passed(OTHER, **OUTSIDE)]
    assert decision(sides(tmp_path, records, records, FILE.format(without_id)))["exit_code"] == code


def test_a_list_without_counts_is_not_held_to_a_share(tmp_path):
    records = [passed(OTHER), passed(**OUTSIDE)]
    found = decision(sides(tmp_path, records, records, f"{CASE}\n{OTHER}  # my pooling\n"))
    assert (found["exit_code"], found["workload"]["tested"], found["workload"]["calls"]) == (
        0,
        2,
        5,
    )


def test_a_case_file_reads_the_same_however_it_was_saved(tmp_path):
    text = FILE.format(7)
    clean = workload_of(tmp_path, text)
    assert workload_of(tmp_path, "\ufeff" + text.replace("\n", "  \r\n\r\n")) == clean
    assert workload_of(tmp_path, text.replace("No case", "No\u00a0case")) == clean
    shouted = workload_of(tmp_path, text.upper())
    assert (shouted.calls, sum(shouted.without_id.values())) == (clean.calls, 7)
    assert workload_of(tmp_path, "\n".join(clean.lines())) == clean


def test_calls_without_an_id_travel_into_the_run(suites, tmp_path):
    (case,) = convs_numbered(1)
    (tmp_path / "mine.txt").write_text(f"{case}  # 2 calls: fwd 2\n# No case id for LRN: 3 calls\n")
    run = suites("--cases", tmp_path / "mine.txt", gpu=True)
    assert "Not tested, as it has no case id: LRN (3 calls of the program)." in run.output
    assert "3 of 5" in decision([run.folder] * 2)["missing_evidence"][0]


OVERRUN = {"symptoms": [wrong("outside-buffer")], "backend": "cupy"}
ONLY_Y = {"share_of_bound": {"y": 0.3}}


@pytest.mark.parametrize(
    ("records", "reach", "frameworks"),
    [
        ([failed()], "default", ["torch"]),
        ([failed(), swept(5)], "default", ["torch"]),
        ([failed(**OVERRUN), passed(backend="jax")], "default", ["jax"]),
        ([failed(**OVERRUN), passed(backend="jax", engine=9)], "request", []),
        ([failed(**OVERRUN), passed(backend="jax", **ONLY_Y)], "request", []),
        ([failed(**OVERRUN), passed(backend="jax", share_of_bound={"dx": 0})], "default", ["jax"]),
        ([failed(backend="cupy"), passed()], "request", []),
        ([failed(variant="find")], "request", []),
        ([failed(by_default=False)], "request", []),
        ([swept(7), passed()], "sweep", []),
    ],
)
def test_a_defect_is_told_by_who_meets_it(tmp_path, records, reach, frameworks):
    records = [*records, passed(OTHER)]
    (defect,) = decision(sides(tmp_path, records, records))["defects"]
    assert (defect["new"], defect["reach"], defect["by_default_in"]) == (False, reach, frameworks)


def test_errata_are_offered_only_for_a_new_failure_that_they_can_cure(tmp_path):
    attention = "attention-n1-heads1-q8-d8-fp16-bhsd"
    numbered = {
        "symptoms": [wrong(engine="fwd:2")],
        "failed_engines": [{"pass": "fwd", "engine": 2}],
    }
    before = [swept(9), passed(), passed(attention), passed(SECOND)]
    after = [
        swept(7, 9),
        failed(engine=None),
        failed(case=attention, suite="attention", **numbered),
        failed(case=SECOND, culprit=CASE, known="old"),
    ]
    found = decision(sides(tmp_path, before, after, known_issues=[{"id": "old", "remedy": "Pad."}]))
    assert found["errata"] == ["dgrad:7"]
    assert [d["remedy"] for d in found["defects"] if d["defect"] == "old"] == ["Pad."]


def test_a_case_counts_as_tested_only_on_both_sides_and_on_the_programs_library(tmp_path):
    library = {"library": {"version": "9.19.0"}}
    text = FILE.format(1) + "# On the candidate, it used cuDNN 9.10.2\n"
    found = decision(sides(tmp_path, [passed(SECOND)], [passed(**library), passed(SECOND)], text))
    assert found["missing_evidence"] == [
        "on the candidate, the program used cuDNN 9.10.2, which was not tested",
        "most of the program's cuDNN calls were not tested: 1,301 of 1,901",
    ]
