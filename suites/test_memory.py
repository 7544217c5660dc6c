from functools import partial

import pytest

from cudnn_conformance.checks.direct import MemoryCheck, NonFiniteCheck
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.attention import attention
from reference.bnorm import bnorm
from reference.conv import conv
from reference.convtranspose import convtranspose
from reference.gridsample import gridsample
from reference.pool import pool
from suites.cases.memory import cases, nightly

CONVOLUTIONS = {"conv": conv, "convtranspose": convtranspose}
SPATIAL_OPS = CONVOLUTIONS | {"pool": pool, "bnorm": bnorm}
STRIDED_OPS = SPATIAL_OPS | {"attention": attention, "gridsample": gridsample}


def arranged(*arrangements: str) -> list[partial[MemoryCheck]]:
    return [partial(MemoryCheck, arrangement=name) for name in arrangements]


@pytest.mark.conformance(cases=cases, references=STRIDED_OPS, kinds=arranged("16-byte-aligned"))
def test_vector_alignment(record: Record) -> None:
    """Every tensor has the least alignment that the tensor-core engines take."""
    assert_conforms(record)


@pytest.mark.conformance(cases=nightly, references=SPATIAL_OPS, kinds=arranged("element-aligned"))
def test_element_alignment(record: Record) -> None:
    """Every tensor begins one element past an aligned address, as a slice can."""
    assert_conforms(record)


@pytest.mark.conformance(cases=cases, references=STRIDED_OPS, kinds=arranged("padded-strides"))
def test_strides(record: Record) -> None:
    """Activations are slices of larger tensors, with poison in the gaps."""
    assert_conforms(record)


@pytest.mark.conformance(
    cases=cases,
    references=CONVOLUTIONS,
    kinds=arranged("no-workspace", "some-workspace", "unlimited-workspace"),
)
def test_workspace_limit(record: Record) -> None:
    """The first engine that fits the limit is right in just the workspace that it asked for."""
    assert_conforms(record)


@pytest.mark.conformance(cases=cases, references=SPATIAL_OPS, kinds=[NonFiniteCheck])
def test_propagation(record: Record) -> None:
    """NaN and infinities reach the results that depend on them, and no others."""
    assert_conforms(record)
