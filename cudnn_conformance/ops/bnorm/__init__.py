"""Batch norm, in training and in inference."""

from functools import partial

from ...cases import effort_as_drawn
from ...cases.views import views_of_each_tensor
from ...libcudnn.constants import BatchNormMode
from ...numerics import integers_and_reals, plain_or_folded
from ..op import Op, each_pass_by_name, modes_of, no_allowance
from .case import BNorm, random_bnorm
from .folded import counted_trials
from .log import BNORM_LOG
from .numerics import bnorm_bounds, draw_bnorm

OP = Op(
    case_type=BNorm,
    place=4,
    canary="bnorm-train-n4-c3-in5x5-fp32-nchw",
    fills=integers_and_reals,
    draw=draw_bnorm,
    bounds=bnorm_bounds,
    trials=partial(plain_or_folded, of_a_fill=counted_trials),
    allowance=no_allowance,
    proof=each_pass_by_name,
    log=BNORM_LOG,
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: ["tensorflow"] * (not case.training),
    fuzzer=random_bnorm,
    fuzz_weight=1,
    engines=modes_of("bnorm", BatchNormMode, ("fwd", "bwd")),
    non_finite=lambda case: {"x": ["dscale", *["new_mean", "new_var", "dx"] * case.training]},
    views=views_of_each_tensor,
    not_covered=(),
)
