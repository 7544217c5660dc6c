"""Pooling: the maximum, and the average with and without the padding."""

from ...cases import effort_as_drawn
from ...cases.views import views_of_each_tensor
from ...libcudnn.constants import PoolingMode
from ...numerics import integers_and_reals, plain_or_folded
from ..op import Op, each_pass_by_name, modes_of, no_allowance
from .case import Pool, random_pool
from .log import POOL_LOG
from .numerics import draw_pool, pool_bounds

OP = Op(
    case_type=Pool,
    place=3,
    canary="pool-max-n2-c3-in6x6-kernel2x2-stride2x2-fp32-nchw",
    fills=integers_and_reals,
    draw=draw_pool,
    bounds=pool_bounds,
    trials=plain_or_folded,
    allowance=no_allowance,
    proof=each_pass_by_name,
    log=POOL_LOG,
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: ["torch"] * (case.rank == 3),
    fuzzer=random_pool,
    fuzz_weight=1,
    engines=modes_of("pool", PoolingMode, ("fwd", "bwd")),
    # A window with a NaN has no winner.
    non_finite=lambda case: {"x": ("dx",)} if case.mode == "max" else {"x": (), "dy": ()},
    views=views_of_each_tensor,
    not_covered=(),
)
