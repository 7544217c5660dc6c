"""Transposed convolution. cuDNN gets the same three calls as for a convolution, in other roles."""

from dataclasses import replace

from .. import conv
from .case import ConvTranspose, random_convtranspose

OP = replace(
    conv.OP,
    case_type=ConvTranspose,
    place=2,
    canary="convtranspose-n2-c3-k2-in4x4-kernel3x3-stride2x2-fp32-nchw",
    log=conv.OP.log._replace(works_in=lambda message: []),  # only the order of the calls tells
    fuzzer=random_convtranspose,
    fuzz_weight=2,
    non_finite=lambda case: {"x": ("dw",), "dy": ()},
    not_covered=(),
)
