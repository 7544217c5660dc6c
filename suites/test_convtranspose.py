import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.convtranspose import convtranspose
from suites.cases.convtranspose import cases


@pytest.mark.conformance(op="convtranspose", cases=cases, reference=convtranspose)
def test_convtranspose(record: Record) -> None:
    """The output and the gradients of the input, the filter and the bias."""
    assert_conforms(record)
