import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.rnn import rnn
from suites.cases.rnn import cases


@pytest.mark.conformance(op="rnn", cases=cases, reference=rnn)
def test_rnn(record: Record) -> None:
    """The outputs, the final states, and the gradients of the input, states and weights."""
    assert_conforms(record)
