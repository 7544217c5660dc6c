"""The quick part of `benchmarks.detection`: each fault, until the first case that catches it."""

import numpy as np
import pytest

from benchmarks.detection.bench import Bench
from benchmarks.detection.faults import FAULTS, kind_of
from benchmarks.detection.faults.planting import TYPES
from benchmarks.detection.rules import OURS, assert_close, vl_testnn
from benchmarks.ops import tier
from cudnn_conformance.cases.precision import BFLOAT16, FLOAT16, FLOAT32

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("op", "dtype"), sorted({(kind_of(c), c.dtype) for c in tier("standard") if c.dtype in TYPES})
)
def test_the_standard_tier_catches_every_fault(op, dtype):
    cases = sorted(
        (c for c in tier("standard") if (kind_of(c), c.dtype) == (op, dtype)),
        key=lambda c: c.products,
    )
    at_large = [fault for fault in FAULTS if op in fault.ops and dtype in fault.types]
    assert len(at_large) >= 10
    for case in cases:
        if touching := [fault for fault in at_large if fault.touches(case)]:
            bench = Bench(case, seed=0)
            assert not bench.is_false_alarm, case
            caught = [fault for fault in touching if OURS in bench.sighting(fault).caught_by]
            at_large = [fault for fault in at_large if fault not in caught]
    assert [fault.name for fault in at_large] == []


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, BFLOAT16], ids=lambda dtype: dtype.name)
def test_our_assert_close_is_pytorchs(dtype):
    def accepts(*pair):
        try:
            torch.testing.assert_close(
                *(torch.tensor(a).to(getattr(torch, dtype.name)) for a in pair)
            )
        except AssertionError:
            return False
        return True

    verdicts = set()
    for value in (0, 1e-3, 1, 700):
        for error in 3.0 ** np.arange(-14, 4):
            pair = [dtype.rounded(np.array([v])).astype(float) for v in (value + error, value)]
            verdicts.add(verdict := assert_close(*pair, dtype))
            assert verdict == accepts(*pair), pair
    assert verdicts == {True, False}


def test_vl_testnn_allows_a_hundredth_of_the_range():
    expected = np.array([-50.0, 0, 50])
    assert vl_testnn(np.array([-50, 0.9, 50]), expected, FLOAT32)
    assert not vl_testnn(np.array([-50, 1.1, 50]), expected, FLOAT32)
