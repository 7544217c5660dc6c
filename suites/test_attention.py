import pytest

from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.attention import attention
from suites.cases.attention import cases


@pytest.mark.conformance(op="attention", cases=cases, reference=attention)
def test_attention(record: Record) -> None:
    """The output in training and in inference, and the gradients of Q, K, V and the bias."""
    assert_conforms(record)
