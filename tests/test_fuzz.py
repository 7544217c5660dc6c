from collections import Counter

from cudnn_conformance.cases.spatial import WindowCase
from cudnn_conformance.ops import CASE_TYPES, parse_case
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.fuzzing import fuzzed

CASES = fuzzed(2000, seed=1)


def test_cases_are_valid_distinct_and_of_every_kind():
    assert [parse_case(case.id) for case in CASES] == CASES
    assert len(set(CASES)) == 2000
    kinds = {(case.op, case.dtype) for case in CASES}
    every = {(op, dtype) for op, kind in CASE_TYPES.items() for dtype in kind.types}
    beyond_cudnn = {("attention", dtype) for dtype in ("fp64", "fp32", "tf32")}
    assert kinds == every - beyond_cudnn


def test_a_seed_always_gives_the_same_cases():
    assert CASES[0].id == "conv-n16-c1-k32-in4x16x1-kernel2x1x3-pad1x0x1-residual-bf16-nchw"
    assert fuzzed(50, seed=1) == CASES[:50]
    assert not set(fuzzed(50, seed=2)) & set(CASES[:50])


def test_the_suite_of_an_op_gets_as_many_cases_as_were_asked_for(suites):
    run = suites("--fuzz", 5, "--seed", 1, "--suite", "bnorm")
    assert [*run.by_case] == [case.id for case in CASES if case.op == "bnorm"][:5]


def edges_of(case):
    axes = list(zip(case.size, case.kernel, case.stride, case.pad, case.dilation, strict=True))
    return {
        "size 1": 1 in case.size,
        "a prime": case.c in (13, 19, 23, 29, 37, 53, 61),
        "beside a power of two": case.k in (15, 17, 31, 33, 63, 65, 127, 129),
        "pad of a kernel": any(min(pad) >= taps for _, taps, _, pad, _ in axes),
        "stride past the kernel": any(step > taps for _, taps, step, _, _ in axes),
        "stride with dilation": any(step > 1 and gap > 1 for _, _, step, _, gap in axes),
        "groups": case.groups > 1,
        "uneven padding": case.uneven_padding,
    }


def test_cases_lean_to_the_edges():
    convs = [case for case in CASES if isinstance(case, Conv)]
    counts = Counter()
    for case in convs:
        counts.update(edges_of(case))
    assert {edge for edge, count in counts.items() if count < len(convs) / 20} == set()
    assert {case.rank for case in CASES if isinstance(case, WindowCase)} == {1, 2, 3}


def test_any_number_of_processes_runs_the_same_cases(suites):
    named = "conv-n1-c2-k3-in5x4-kernel2x2-fp32-nchw"
    run = suites("--fuzz", "12", "--seed", "1", "-n", "2", cases=[named])
    assert run.code == 0, run.output
    origins = {case: record["origin"] for case, record in run.by_case.items()}
    assert origins == {case.id: "fuzz" for case in CASES[:12]} | {named: "user"}
