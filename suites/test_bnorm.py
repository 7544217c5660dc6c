import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.bnorm import bnorm
from suites.cases.bnorm import cases


@pytest.mark.conformance(op="bnorm", cases=cases, reference=bnorm)
def test_bnorm(record: Record) -> None:
    """The output, the running statistics, and the gradients of the input, scale and bias."""
    assert_conforms(record)
