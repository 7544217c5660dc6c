import itertools
from functools import cache

import pytest

from benchmarks import ops
from cudnn_conformance.cases.combinations import all_pairs, every_combination
from cudnn_conformance.checks import Check
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.lists import lists_in, read_file_or_list
from cudnn_conformance.plugin import schedule
from suites.cases import convtranspose
from tests.runs import ROOT, convs_numbered

LISTS = ROOT / "suites/lists"


@cache
def tier(name):
    return set(ops.tier(name))


def test_each_tier_includes_the_one_below():
    assert tier("smoke") < tier("standard") < tier("nightly")
    assert len(tier("smoke")) == 120
    assert len(tier("standard")) >= 2000
    assert len(tier("nightly")) >= 10_000


def test_the_nightly_tier_has_every_list_that_ships():
    names = lists_in(LISTS)
    assert len(names["networks"]) >= 12
    for name in names:
        assert set(read_file_or_list(name, LISTS)) <= tier("nightly"), name


def test_the_limits_have_both_sides():
    cases = read_file_or_list("limits", LISTS)
    ids = {case.id for case in cases}
    assert {i.replace("65535", "65536") for i in ids if "65535" in i} == {
        i for i in ids if "65536" in i
    }
    for op in ("conv", "convtranspose", "pool", "bnorm"):
        near = [case.largest_tensor / 2**31 for case in cases if case.op == op]
        assert any(0.99 < size < 1 for size in near)
        assert any(1 < size < 1.01 for size in near)


def test_a_list_is_run_by_its_name_unless_a_file_has_it(suites):
    (suites.scratch / "whisper").write_text("conv-n1-c1-k1-in3-kernel1-fp32-nchw")
    collected = suites.command(
        "run", "--cases", "whisper", "--cases", "DCGAN", "--collect-only", "-q"
    )
    assert "conv-n1-c1-k1-in3" in collected.stdout
    assert (collected.returncode, "10 tests collected" in collected.stdout) == (0, True)
    assert "did you mean resnet50?" in suites("--cases", "resnet-50").output


def test_all_pairs_meets_every_pair_in_few_rows():
    factors = {"a": range(5), "b": "xyz", "c": (True, False), "d": range(4), "e": "pq"}
    rows = list(all_pairs("salt", **factors))
    for first, second in itertools.combinations(factors, 2):
        met = {(row[first], row[second]) for row in rows}
        assert met == set(itertools.product(factors[first], factors[second]))
    assert len(rows) <= 24


@pytest.mark.parametrize("op", ["conv", "convtranspose"])
def test_every_rank_type_and_layout_meets_every_kind_of_group(op):
    def grouping(case):
        return "plain" if case.groups == 1 else "depthwise" if case.groups == case.c else "grouped"

    trained = (case for case in tier("standard") if case.op == op and case.gradient_passes)
    met = {(case.rank, case.dtype, case.layout, grouping(case)) for case in trained}
    assert len(met) == 3 * 5 * 2 * 3


def test_the_nightly_tier_has_the_full_grids():
    def cropped(cases):
        return [
            c for c in cases if c.op == "convtranspose" and (c.c, c.k, c.size) == (3, 3, (5, 6))
        ]

    assert len(cropped(convtranspose.vl_testnn(every_combination))) == 729
    assert len(cropped(tier("nightly"))) == 2 * 729
    assert len(cropped(tier("standard"))) < 30


def test_slow_cases_are_spread_and_keep_their_backends_together(monkeypatch):
    monkeypatch.setattr(schedule, "test_of", lambda item: item)
    quick = [*map(parse_case, convs_numbered(90))]
    slow = [parse_case(f"conv-n{n}-c64-k64-in224x224-kernel3x3-fp32-nchw") for n in range(1, 11)]
    huge = [parse_case(f"conv-n{n}-c64-k64-in256x256-kernel3x3-fp16-nhwc") for n in (300, 400, 500)]
    checks = (Check(case, None) for case in quick + slow + huge)
    tests = itertools.product(checks, ("torch", "jax"))
    order = [check.case for check, _ in schedule.slow_ones_spread(list(tests))]
    assert order[::2] == order[1::2]
    assert [case for case in order[::2] if case not in slow + huge] == quick
    places = sorted(map(order[::2].index, slow))
    assert places[-1] < 70
    assert min(b - a for a, b in itertools.pairwise(places)) > 3
    assert min(a - b for a, b in itertools.pairwise(map(order[::2].index, huge))) > 25
