from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from cudnn_conformance.ops.bnorm.case import BNorm

from .tiers import Grid, Tiers

SMOKE = """
bnorm-train-n7-c4-in13x17-fp64-nchw
bnorm-train-n7-c4-in13x17-eps0.001-fp32-nchw
bnorm-train-n7-c4-in13x17-fp16-nchw
bnorm-train-n7-c4-in13x17-bf16-nchw
bnorm-train-n4-c16-in8x8-fp32-nhwc
bnorm-train-n4-c16-in8x8-fp16-nhwc
bnorm-train-n4-c16-in8x8-tf32-nhwc
bnorm-train-n2-c3-in1x1-fp32-nchw
bnorm-train-n5-c3-in11-fp32-nchw
bnorm-train-n2-c8-in3x4x5-bf16-nhwc
bnorm-infer-n7-c4-in13x17-fp32-nchw
bnorm-infer-n1-c3-in1x1-fp64-nchw
bnorm-infer-n4-c16-in8x8-eps0.001-fp16-nhwc
bnorm-infer-n5-c3-in11-bf16-nhwc
bnorm-infer-n2-c5-in3x4x5-fp32-nhwc
"""

LAYERS = """
bnorm-train-n8-c64-in56x56
bnorm-train-n8-c2048-in7x7
bnorm-train-n2-c32-in16x28x28
bnorm-infer-n8-c256-in14x14
"""
# PyTorch runs an instance norm as a batch norm of one sample, with a channel for each instance.
INSTANCE_NORMS = """
bnorm-train-n1-c256-in64x64
bnorm-train-n1-c8192-in8x8
bnorm-train-n1-c64-in24x32x32
bnorm-train-n1-c2048-in200
"""

FACTORS: dict[str, list[Any]] = {
    "mode": list(BNorm.modes),
    "size": [(19,), (1, 1), (9, 16), (3, 5, 4)],
    "c": [1, 5, 32],
    "n": [2, 9],
    "eps": [0.00001, 0.001],
}


def vl_testnn(huge: Grid) -> Iterator[BNorm]:
    case = partial(BNorm, eps=0.001, dtype="fp32", layout="nchw")
    for mode, rows, columns, c, n in product(
        BNorm.modes, (2, 8, 13), (2, 8, 17), (1, 3, 4), (2, 7)
    ):
        yield case(mode=mode, n=n, c=c, size=(rows, columns))


cases = Tiers(SMOKE, BNorm, FACTORS, LAYERS + INSTANCE_NORMS, vl_testnn)
