"""Convolution, of any rank, with groups, and fused with a bias, a residual and a relu."""

from collections.abc import Sequence
from dataclasses import replace

from ...cases import effort_as_drawn
from ...libcudnn import Call, Engine, logged_name
from ...libcudnn.heuristics import MODES
from ...libcudnn.legacy import DIRECTIONS
from ..op import Engines, Op
from .allowances import conv_allowance, conv_fills
from .case import Conv, random_conv
from .log import CONV_LOG
from .numerics import conv_bounds, draw_conv
from .trials import conv_trials
from .views import conv_views

PASSES = (*DIRECTIONS, "fused")


def conv_proof(case: Conv, pass_name: str, calls: Sequence[Call]) -> list[str]:
    """Frameworks turn one kind into another, or fuse it; each pass is heard on its own."""
    if case.is_fused:
        return [] if any(does_it_all(case, call) for call in calls) else ["fwd in one fused graph"]
    return [] if calls else [pass_name]


def does_it_all(case: Conv, call: Call) -> bool:
    adds_enough = call.pointwise.count("ADD") >= case.bias + case.residual
    return adds_enough and (not case.relu or "RELU_FWD" in call.pointwise)


def sources_of_engines(case: Conv, only: str | None) -> list[Engine]:
    """For each pass, each heuristic mode and the legacy calls."""
    operations = dict.fromkeys([*case.operations.values(), *["fused"] * case.fusible])
    return [
        Engine(name, own)
        for own in operations
        for name in (*MODES, *["legacy"] * (own in DIRECTIONS))
        if only in (own, None)
    ]


def as_swept(case: Conv, operation: str | None) -> Conv:
    """Only the fused engines add a bias."""
    return case if case.is_fused or operation == "fused" else replace(case, bias=False)


def non_finite(case: Conv) -> dict[str, tuple[str, ...]]:
    if case.gradient_passes:
        return {"x": (), "dy": ("dw",)}  # a kernel may skip padding or multiply by it
    return {name: () for name in ("x", "z") if name in case.shapes and not case.is_integer}


OP = Op(
    case_type=Conv,
    place=1,
    canary="conv-n2-c2-k3-in5x5-kernel3x3-fp32-nchw",
    fills=conv_fills,
    draw=draw_conv,
    bounds=conv_bounds,
    trials=conv_trials,
    allowance=conv_allowance,
    proof=conv_proof,
    log=CONV_LOG,
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: (),
    fuzzer=random_conv,
    fuzz_weight=5,
    engines=Engines(
        family="conv",
        named={
            logged_name(algorithm): (name,)
            for name, (_, algorithms, _) in DIRECTIONS.items()
            for algorithm in algorithms
        }
        | dict.fromkeys(MODES, PASSES),
        numbered=PASSES,
        sources=sources_of_engines,
        as_swept=as_swept,
    ),
    non_finite=non_finite,
    views=conv_views,
    not_covered=("fp8 convolutions", "fused convolutions with scales or other activations"),
)
