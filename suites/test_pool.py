import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.pool import pool
from suites.cases.pool import cases


@pytest.mark.conformance(op="pool", cases=cases, reference=pool)
def test_pool(record: Record) -> None:
    """The output and the gradient of the input."""
    assert_conforms(record)
