import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.gridsample import gridsample
from suites.cases.gridsample import cases


@pytest.mark.conformance(op="gridsample", cases=cases, reference=gridsample)
def test_gridsample(record: Record) -> None:
    """The output and the gradients of the image and the grid."""
    assert_conforms(record)
