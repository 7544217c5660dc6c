"""What only real cuDNN can show of its engines."""

from importlib.util import find_spec

import pytest

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not find_spec("cupy"), reason="cupy is not installed"),
]

CONV = "conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-fp16-nhwc"
EXPECTED_ENGINES = {
    CONV: {"0", "CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM"},
    "pool-max-n2-c3-in15x14-kernel3x3-fp32-nchw": {"POOLING_MAX", "POOLING_MAX_DETERMINISTIC"},
    "bnorm-train-n7-c8-in13x17-fp16-nhwc": {
        "BATCHNORM_PER_ACTIVATION",
        "BATCHNORM_SPATIAL_PERSISTENT",
    },
    "rnn-lstm-n4-t6-c8-h16-bf16": {"RNN_ALGO_STANDARD", "RNN_ALGO_PERSIST_STATIC"},
}


def on_gpu(suites, backend, *options, cases=(CONV,)):
    return suites("--backend", backend, "--device", "gpu", *options, cases=cases, standin=False)


def engines_heard(run):
    calls = (call for proof in run.records[0]["passes"].values() for call in proof["calls"])
    return {(call["operation"], call["engine"]) for call in calls}


def test_a_sweep_reaches_every_kind_of_engine(suites):
    run = on_gpu(
        suites,
        "cupy",
        "--engines",
        "all",
        "--deterministic",
        "-k",
        "not pool",
        cases=EXPECTED_ENGINES,
    )
    assert run.code == 0, run.output
    run = on_gpu(suites, "cupy", "--engines", "all", "-k", "all-engines", cases=EXPECTED_ENGINES)
    assert run.code == 0, run.output
    for case, record in run.by_case.items():
        assert record["cudnn"]
        assert EXPECTED_ENGINES[case] <= record["engines"]["fwd"]["ran"].keys()


def test_the_engine_that_is_pinned_is_the_one_in_cudnns_log(suites):
    assert engines_heard(on_gpu(suites, "cupy", "--engine", "dgrad:0")) == {("dgrad", 0)}


@pytest.mark.parametrize("select", ["get", "find"])
@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_a_framework_obeys_the_errata(suites, monkeypatch, backend, select):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    before = on_gpu(suites, backend, "--select", select)
    chosen = engines_heard(before)
    assert len(chosen) == 3, before.output
    before.rewrite(failed_engines=[{"pass": name, "engine": engine} for name, engine in chosen])
    file = suites.scratch / "errata.json"
    file.write_text(suites.command("errata", str(before.folder), standin=False).stdout)

    monkeypatch.setenv("CUDNN_ERRATA_JSON_FILE", str(file))
    after = on_gpu(suites, backend, "--select", select)
    assert after.verdicts == {CONV: "pass"}, after.output
    assert not chosen & engines_heard(after)
