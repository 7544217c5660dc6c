"""What only real cuDNN can show of attention."""

from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.gpu

BIASED = "attention-n2-heads4-kvheads2-q66-kv130-d64-bias1x4-fp16-bshd"
# Its backward graph is too large for the first of cuDNN's two messages.
LARGEST_GRAPH = "attention-n3-heads2-q40-kv72-d64-causalend-window24-ragged-fp16-bhsd"


@pytest.mark.parametrize("backend", ["torch", "jax", "cupy"])
def test_both_passes_are_proven_and_every_result_is_judged(suites, backend):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    options = ("--backend", backend, "--device", "gpu")
    run = suites(*options, cases=[BIASED, LARGEST_GRAPH], standin=False)
    assert [(r["verdict"], r["cudnn"]) for r in run.records] == [("pass", True)] * 2, run.output
    record, of_the_bias = run.by_case[BIASED], ["dbias"] * (backend != "torch")
    assert record["share_of_bound"].keys() == {"y", "y_infer", "dq", "dk", "dv", *of_the_bias}
    assert (record["by_default"] is None) == (backend == "cupy")
