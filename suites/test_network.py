import pytest

from cudnn_conformance.checks.network import NetworkCheck, TrainingCheck
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.network import network
from suites.cases.network import cases


@pytest.mark.conformance(op="network", cases=cases, reference=network, kinds=[NetworkCheck])
def test_network(record: Record) -> None:
    """The output, and the gradients of the input and of every layer's weights."""
    assert_conforms(record)


@pytest.mark.conformance(op="network", cases=cases, reference=network, kinds=[TrainingCheck])
def test_training(record: Record) -> None:
    """The loss falls, step by step, as the reference's does."""
    assert_conforms(record)
