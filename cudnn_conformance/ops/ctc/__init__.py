"""The loss of connectionist temporal classification, from logits."""

from ...cases import effort_as_drawn
from ...cases.views import views_of_each_tensor
from ...libcudnn.constants import CtcAlgorithm
from ...numerics import Assignment
from ..op import Op, modes_of, no_allowance
from .case import Ctc, random_ctc
from .log import CTC_LOG
from .numerics import ctc_bounds, ctc_fills, draw_ctc

OP = Op(
    case_type=Ctc,
    place=8,
    canary="ctc-n2-t6-c4-labels2-fp32",
    fills=ctc_fills,
    draw=draw_ctc,
    bounds=ctc_bounds,
    trials=Assignment.plain_trials,
    allowance=no_allowance,
    proof=lambda case, pass_name, calls: [] if calls else [pass_name],
    log=CTC_LOG,
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: ("torch", "tensorflow"),  # their own kernels add atomically
    fuzzer=random_ctc,
    fuzz_weight=1,
    engines=modes_of("ctc", CtcAlgorithm, ("fwd", "bwd")),
    non_finite=lambda case: {},  # a NaN would reach every result of its sample
    views=views_of_each_tensor,
    not_covered=(),
)
