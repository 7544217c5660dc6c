import pytest

from cudnn_conformance.checks.selection import SelectionCheck
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.conv import conv
from reference.convtranspose import convtranspose
from suites.cases.selection import cases

CONVOLUTIONS = {"conv": conv, "convtranspose": convtranspose}


@pytest.mark.conformance(cases=cases, references=CONVOLUTIONS, kinds=[SelectionCheck])
def test_get_against_find(record: Record) -> None:
    """Both choices of both APIs are right and fit their workspace, across a change of shape."""
    assert_conforms(record)
