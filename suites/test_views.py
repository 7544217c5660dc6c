from collections.abc import Callable

import pytest

from cudnn_conformance.cases import Case
from cudnn_conformance.checks.views import ViewCheck, view_checks
from cudnn_conformance.numerics import Reference
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from suites.cases.views import cases, nightly
from suites.references import REFERENCES


def views(*, by_one_element: bool) -> Callable[[Case, Reference], list[ViewCheck]]:
    return lambda case, reference: [
        check
        for check in view_checks(case, reference)
        if check.view_name.startswith("offset-unaligned") == by_one_element
    ]


@pytest.mark.conformance(cases=cases, references=REFERENCES, checks_of=views(by_one_element=False))
def test_view(record: Record) -> None:
    """Right after its packed twin, a view gives the right answer or a clean refusal."""
    assert_conforms(record)


@pytest.mark.conformance(cases=nightly, references=REFERENCES, checks_of=views(by_one_element=True))
def test_element_offset(record: Record) -> None:
    """Likewise for a tensor that begins one element past an aligned address."""
    assert_conforms(record)
