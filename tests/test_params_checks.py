import pytest

from cudnn_conformance.checks import Context
from cudnn_conformance.checks.params import Refusal
from cudnn_conformance.numerics.verdicts import Verdict
from cudnn_conformance.workers.messages import Fault
from cudnn_conformance.workers.pool import WorkerPool
from suites.test_params import VALID

ONE_VALUE = ("-k", "one-value-per-channel")
EDGE = "bnorm-one-value-per-channel"


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (None, "pass"),
        ("not supported", "pass"),
        ("raise", "error"),
        ("typo", "pass"),
        ("wrong", "mismatch"),
        ("sticky", "error"),
        ("abort", "crash"),
    ],
)
def test_an_edge_needs_the_right_answer_or_a_clean_exception(suites, fault, verdict):
    assert suites(*ONE_VALUE, faults={EDGE: fault}).verdicts == {EDGE: verdict}


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Fault(Verdict.ERROR, "no", "CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH"), "pass"),
        (Fault(Verdict.UNSUPPORTED, "no", "CUDNN_STATUS_NOT_SUPPORTED"), "error"),
        (None, "mismatch"),
    ],
)
def test_an_invalid_call_must_be_refused_with_its_status(monkeypatch, tmp_path, answer, verdict):
    monkeypatch.setenv("STANDIN_STATE", str(tmp_path))
    worker = WorkerPool().spare("cupy", "tests.standins.backend")
    monkeypatch.setattr(worker, "ask", lambda request, timeout: answer)
    refusal = Refusal(*VALID["conv"], "conv-with-zero-stride", "CUDNN_STATUS_BAD_PARAM")
    judgement = refusal.attempt(worker, Context(None, 0, 60))
    worker.close()
    assert judgement.verdict == verdict
