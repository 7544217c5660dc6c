"""Joins the suites to the harness."""

import pytest

from cudnn_conformance.checks import Check
from cudnn_conformance.plugin.session import SESSION
from cudnn_conformance.records.schema import Record


@pytest.fixture
def record(request: pytest.FixtureRequest, check: Check, backend: str) -> Record:
    """The check, run and judged. As a fixture, so that a fault of the harness is an error."""
    return request.config.stash[SESSION].run(request.node, check, backend)
