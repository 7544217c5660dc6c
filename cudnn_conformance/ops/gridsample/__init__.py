"""Grid sampling: bilinear, with zero padding and aligned corners. Only that reaches cuDNN."""

from ...cases import effort_as_drawn
from ...cases.views import views_of_each_tensor
from ...libcudnn.constants import Sampler
from ...numerics import Assignment, integers_and_reals
from ..op import Op, each_pass_by_name, modes_of, no_allowance
from .case import GridSample, random_gridsample
from .log import GRIDSAMPLE_LOG
from .numerics import draw_gridsample, gridsample_bounds

OP = Op(
    case_type=GridSample,
    place=7,
    canary="gridsample-n2-c3-in5x5-out3x4-fp32-nchw",
    fills=integers_and_reals,
    draw=draw_gridsample,
    bounds=gridsample_bounds,
    trials=Assignment.plain_trials,
    allowance=no_allowance,
    proof=each_pass_by_name,
    log=GRIDSAMPLE_LOG,
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: ("torch", "cupy"),  # the points race to add to dx
    fuzzer=random_gridsample,
    fuzz_weight=1,
    engines=modes_of("gridsample", Sampler, ("fwd", "bwd")),
    non_finite=lambda case: {},  # a kernel may skip a neighbour of no weight, or multiply by it
    views=views_of_each_tensor,
    not_covered=("the affine grid generator",),
)
