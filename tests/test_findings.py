import pytest

from cudnn_conformance.summary.findings import findings_in, second_opinion
from tests.folders import as_read, failed, passed, wrong


def test_failures_that_differ_only_in_their_numbers_are_one_finding():
    records = [
        failed("error", reason="RuntimeError: launch failed: input shape([2,3]) at 0x7f01"),
        failed("error", reason="RuntimeError: launch failed: input shape([8]) at 0x7fab"),
        failed("error", reason="RuntimeError: misaligned address"),
        failed(engine=20),
        failed(engine=1),
        failed(symptoms=[wrong("not-finite", engine="dgrad:1")]),
    ]
    findings = findings_in([*map(as_read, records)])
    assert [len(finding.records) for finding in findings] == [2, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("engine", "other", "told"),
    [
        (20, "mismatch", "jax fails 1. That points to cuDNN"),
        (20, "pass", "jax passes 1. That points to torch"),
        (None, "pass", "the fault is torch's own"),
        (20, "unsupported", "No other backend ran these cases."),
    ],
)
def test_the_other_backends_say_whose_fault_it_is(engine, other, told):
    second = failed(backend="jax") if other == "mismatch" else passed(verdict=other, backend="jax")
    records = [as_read(failed(engine=engine)), as_read(second)]
    assert told in second_opinion(findings_in(records)[0], records)
