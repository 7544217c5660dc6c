from collections.abc import Iterable

from cudnn_conformance.cases import Case
from cudnn_conformance.ops import parse_case

from .tiers import Short

SPATIAL = Short(
    """
    conv-n2-c16-k32-in12x10-kernel3x3-pad1x1
    pool-max-n2-c8-in15x14-kernel3x3-stride2x2-pad1x1
    bnorm-train-n4-c16-in7x9
    convtranspose-n2-c16-k8-in6x5-kernel4x4-stride2x2-pad1x1
    conv-n3-c3-k5-in17x13-kernel5x5-stride2x2-pad2x2-bias
    conv-n2-c64-k64-in8x8-kernel1x1
    conv-n2-c32-k32-in9x9-kernel3x3-pad1x1-groups32
    conv-n2-c16-k16-in11x11-kernel3x3-pad2x2-dilation2x2-groups2
    conv-n2-c8-k16-in5x6x7-kernel3x3x3-pad1x1x1
    conv-n3-c8-k8-in33-kernel4
    pool-avg-n2-c8-in9x8-kernel3x3-pad1x1
    pool-avgpad-n2-c3-in5x6x7-kernel2x3x3-stride2x2x2-pad1x1x1
    bnorm-infer-n3-c8-in5x6
    bnorm-train-n2-c3-in4x5x3
    conv-n2-c16-k16-in9x8-kernel3x3-pad1x1-bias-residual-relu
    """,
    smoke=3,
)


OTHERS = """
attention-n2-heads4-kvheads2-q130-kv257-d64-bf16-bshd
attention-n2-heads2-q66-kv98-d64-bias1x1-ragged-fp16-bhsd
gridsample-n2-c8-in9x8-out6x7-fp32-nchw
gridsample-n2-c8-in9x8-out6x7-fp16-nhwc
"""


def cases(tier: str) -> Iterable[Case]:
    return [*SPATIAL(tier), *map(parse_case, OTHERS.split() if tier != "smoke" else ())]


def nightly(tier: str) -> Iterable[Case]:
    """For tests whose failures are faults on the device, which the driver logs as Xid errors."""
    return cases(tier) if tier == "nightly" else ()
