import pytest

from cudnn_conformance.checks.speed import SpeedCheck
from cudnn_conformance.ops import CASE_TYPES
from cudnn_conformance.plugin.benchmarking import replay, worker_time
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from suites.cases.speed import cases


@pytest.mark.benchmark(timer=worker_time)
@pytest.mark.conformance(cases=cases, references=dict.fromkeys(CASE_TYPES), kinds=[SpeedCheck])
def test_speed(record: Record, request: pytest.FixtureRequest) -> None:
    """The device's time for each pass, the first call's time, and the memory that it takes."""
    assert_conforms(record)
    replay(record, request)
