import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.conv import conv
from suites.cases.conv import cases


@pytest.mark.conformance(op="conv", cases=cases, reference=conv)
def test_conv(record: Record) -> None:
    """The output and the gradients of the input, the filter and the bias, where it has them."""
    assert_conforms(record)
