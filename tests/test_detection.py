"""The quick part of `benchmarks.detection`: each fault, until the first case that catches it."""

import numpy as np
import pytest

from benchmarks.detection import alarms
from benchmarks.detection.bench import Bench
from benchmarks.detection.faults import FAULTS, kind_of
from benchmarks.detection.faults.planting import TYPES
from benchmarks.detection.rules import OURS, PEERS, assert_close, objecting_peers, vl_testnn
from benchmarks.ops import tier
from cudnn_conformance.cases.precision import FLOAT32, PRECISIONS
from cudnn_conformance.ops import parse_case
from cudnn_conformance.records.folder import write_description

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


@pytest.mark.parametrize("precision", PRECISIONS)
def test_our_assert_close_is_pytorchs(precision):
    dtype = PRECISIONS[precision].storage

    def accepts(*pair):
        try:
            torch.testing.assert_close(
                *(torch.tensor(a).to(getattr(torch, dtype.name)) for a in pair)
            )
        except AssertionError:
            return False
        return True

    verdicts = set()
    for value in (0, 1e-3, 1, 90):
        for error in 3.0 ** np.arange(-18, 4):
            pair = [dtype.rounded(np.array([v])).astype(float) for v in (value + error, value)]
            verdicts.add(verdict := assert_close(*pair, dtype))
            assert verdict == accepts(*pair), pair
    assert verdicts == {True, False}


def test_vl_testnn_allows_a_hundredth_of_the_range():
    expected = np.array([-50.0, 0, 50])
    assert vl_testnn(np.array([-50, 0.9, 50]), expected, FLOAT32)
    assert not vl_testnn(np.array([-50, 1.1, 50]), expected, FLOAT32)


@pytest.mark.parametrize(
    "name",
    [
        "gridsample-n2-c16-in64x4-out13x32-fp32-nhwc",  # at a pixel, the grid's gradient jumps
        "ctc-n7-t4-c9-labels4-fp32",  # some losses are infinite
        "rnn-lstm-n2-t5-c4-h4-layers3-dropout0.25-fp32",  # y does not show each mask
    ],
)
def test_a_peer_is_held_only_to_what_has_one_right_answer(name):
    bench = Bench(case := parse_case(name), seed=0)
    assert objecting_peers(case, zip(bench.sound, bench.answered, strict=True)) <= {"assert_close"}
    halved = [{"y": results["y"] / 2} for results in bench.sound]
    assert objecting_peers(case, zip(halved, bench.answered, strict=True)) == {*PEERS}


def test_a_peer_objects_to_a_finite_loss_that_should_be_infinite():
    bench = Bench(case := parse_case("ctc-n7-t4-c9-labels4-fp32"), seed=0)
    zeroed = [{"y": np.nan_to_num(results["y"], posinf=0)} for results in bench.sound]
    assert objecting_peers(case, zip(zeroed, bench.answered, strict=True)) == {*PEERS}


def test_false_alarms_are_counted_in_every_type_and_only_in_a_whole_run(suites, capsys):
    cases = [f"conv-n1-c4-k4-in4-kernel3-{dtype}-nhwc" for dtype in PRECISIONS]
    run = suites("-p", alarms.__name__, cases=cases)
    assert run.code == 0, run.output
    alarms.main(run.folder)
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert all([dtype, "1", "0"] in rows for dtype in PRECISIONS)
    assert ["other", "ops", str(len(PRECISIONS))] in rows

    write_description(run.folder, run.description | {"finished": False})
    with pytest.raises(SystemExit, match="unfinished"):
        alarms.main(run.folder)
