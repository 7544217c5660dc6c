"""Handing times that a worker took to pytest-benchmark, for its tables and its files."""

import pytest
from msgspec.structs import asdict

from ..records import Record

elapsed = [0.0]


def worker_time() -> float:
    """A clock that moves only when a sample is replayed."""
    return elapsed[0]


def replay(record: Record, request: pytest.FixtureRequest) -> None:
    """One round is one step: every pass once."""
    assert record.timing
    steps = [sum(passes) for passes in zip(*record.timing.seconds.values(), strict=True)]
    samples = iter(steps)

    def step() -> None:
        elapsed[0] += max(next(samples), 1e-9)

    benchmark = request.getfixturevalue("benchmark")
    benchmark.group, benchmark.extra_info = record.op, asdict(record.timing)
    benchmark.pedantic(step, rounds=len(steps))
