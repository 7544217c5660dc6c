import pytest

from cudnn_conformance.checks.views import view_checks
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from suites.cases.views import cases
from suites.references import REFERENCES


@pytest.mark.conformance(cases=cases, references=REFERENCES, checks_of=view_checks)
def test_view(record: Record) -> None:
    """Right after its packed twin, a view gives the right answer or a clean refusal."""
    assert_conforms(record)
