"""Convolution, of any rank, with groups and a bias."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...cases import effort_as_drawn
from ...cases.views import views_of_each_tensor
from ...libcudnn import Call, Engine, logged_name
from ...libcudnn.heuristics import MODES
from ...libcudnn.legacy import DIRECTIONS
from ...numerics import plain_or_folded
from ..op import Engines, Op
from .allowances import conv_allowance, conv_fills
from .case import Conv, random_conv
from .log import CONV_LOG
from .numerics import conv_bounds, draw_conv

PASSES = tuple(DIRECTIONS)


def any_convolution(case: Conv, pass_name: str, calls: Sequence[Call]) -> list[str]:
    """Frameworks turn one kind into another, or fuse it; each pass is heard on its own."""
    return [] if calls else [pass_name]


def sources_of_engines(kind: type[Conv], only: str | None) -> list[Engine]:
    """For each pass, each heuristic mode and the legacy calls."""
    passes = [only] if only else [*kind.operations.values()]
    return [Engine(name, own) for own in passes for name in (*MODES, "legacy")]


OP = Op(
    case_type=Conv,
    place=1,
    canary="conv-n2-c2-k3-in5x5-kernel3x3-fp32-nchw",
    fills=conv_fills,
    draw=draw_conv,
    bounds=conv_bounds,
    trials=plain_or_folded,
    allowance=conv_allowance,
    proof=any_convolution,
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
        sources=partial(sources_of_engines, Conv),
        as_swept=lambda case: replace(case, bias=False),
    ),
    non_finite=lambda case: {"x": (), "dy": ("dw",)},  # a kernel may skip padding or multiply by it
    views=views_of_each_tensor,
    not_covered=(),
)
