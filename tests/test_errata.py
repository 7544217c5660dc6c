import json

import pytest
from typer.testing import CliRunner

from cudnn_conformance.cli import app
from cudnn_conformance.records.codec import encoded
from tests.folders import failed, passed

EVEN = "conv-n2-c4-k4-in8x7-kernel5x5-pad5x5-fp16-nchw"
UNEVEN = "conv-n2-c4-k4-in8x7-kernel3x3-pad0+1x1-fp16-nchw"
PYTORCHS = [("ConvFwd", 23, 90800, 91500), ("ConvBwdData", 23, 8000, -1)]


def errata(folder, records, *options, ending="\n", finished=True):
    (folder / "run.json").write_text(json.dumps({"format": 1, "finished": finished}))
    lines = (r if isinstance(r, str) else encoded(r).decode() for r in records)
    (folder / "results.jsonl").write_bytes("".join(line + ending for line in lines).encode())
    return CliRunner().invoke(app, ["errata", str(folder), *options])


def rules(result):
    document = json.loads(result.stdout)
    assert document["version"] == 1
    keys = ("operation", "engine", "cudnn_version_start", "cudnn_version_end")
    return [tuple(rule[key] for key in keys) for rule in document["rules"]]


def failing(*engines, **keys):
    named = [{"pass": name, "engine": engine} for name, engine in engines]
    return failed(case=keys.pop("case", EVEN), failed_engines=named, **keys)


@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_each_wrong_engine_is_blocked_once_beside_pytorchs_own_rules(tmp_path, ending):
    records = [
        passed(),
        failing(("dgrad", 7), ("wgrad", 70), known="an-issue"),
        failing(("dgrad", 7), ("fwd", "CONVOLUTION_FWD_ALGO_FFT")),
        failing(("fwd", 5), culprit=EVEN),
    ]
    result = errata(tmp_path, records, ending=ending)
    assert rules(result) == [*PYTORCHS, ("ConvBwdData", 7, 0, -1), ("ConvBwdFilter", 70, 0, -1)]
    assert "Cannot block fwd:CONVOLUTION_FWD_ALGO_FFT" in result.stderr


def test_an_engine_that_frameworks_cannot_make_fail_can_be_kept(tmp_path):
    records = [failing(("wgrad", 1), case=UNEVEN)]
    assert "--keep wgrad:1 is safe" in errata(tmp_path, records).stderr
    result = errata(tmp_path, records, "--keep", "WGRAD:1", finished=False)
    assert rules(result) == PYTORCHS
    assert "No engine of this run is blocked" in result.stderr
    assert "did not finish" in result.stderr


@pytest.mark.parametrize(
    ("lines", "options", "told"),
    [
        (["", '{"cut'], [], "results.jsonl, line 2: damaged"),
        (['{"suite": "conv"}'], [], "line 1: damaged: Object missing required field"),
        ([], ["--keep", "7"], "'7' is not PASS:ID"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, lines, options, told):
    result = errata(tmp_path, lines, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert told in result.stderr


def test_a_folder_without_a_run_is_refused(tmp_path):
    result = CliRunner().invoke(app, ["errata", str(tmp_path)])
    assert result.exit_code == 2
    assert "is not a run's folder" in result.stderr
