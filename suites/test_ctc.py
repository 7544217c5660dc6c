import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.ctc import ctc
from suites.cases.ctc import cases


@pytest.mark.conformance(op="ctc", cases=cases, reference=ctc)
def test_ctc(record: Record) -> None:
    """Each sample's loss, and the gradient at the logits."""
    assert_conforms(record)
