from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from cudnn_conformance.cases import Case
from cudnn_conformance.ops.conv.case import Conv

from .fused import cases as fused
from .geometry import FACTORS, GPU_GEOMETRIES, shaped, sides
from .tiers import Grid, Tiers

SMOKE = """
conv-n1-c1-k1-in1x1-kernel1x1-fp32-nchw
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-fp64-nchw
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-fp32-nchw
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-tf32-nchw
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-fp16-nchw
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-bf16-nchw
conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-fp64-nhwc
conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-fp32-nhwc
conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-tf32-nhwc
conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-fp16-nhwc
conv-n4-c16-k32-in12x10-kernel3x3-pad1x1-bf16-nhwc
conv-n2-c3-k16-in32x32-kernel7x7-stride2x2-pad3x3-fp16-nhwc
conv-n2-c64-k64-in14x14-kernel3x3-pad1x1-fp32-nchw
conv-n2-c32-k32-in14x14-kernel5x5-pad2x2-bf16-nchw
conv-n2-c32-k64-in7x7-kernel1x1-tf32-nhwc
conv-n2-c32-k64-in8x8-kernel1x1-stride2x2-bf16-nchw
conv-n3-c4-k6-in11x9-kernel3x2-stride2x1-pad0+1x2-bias-fp32-nchw
conv-n3-c8-k8-in13x11-kernel3x3-pad2x3-dilation2x3-fp16-nchw
conv-n2-c4-k4-in6x5-kernel2x2-pad3x2-fp32-nhwc
conv-n2-c6-k9-in8x7-kernel3x3-groups3-bias-fp32-nchw
conv-n2-c32-k32-in8x7-kernel3x3-stride2x2-pad1x1-groups4-bf16-nhwc
conv-n2-c32-k32-in9x9-kernel3x3-pad1x1-groups32-fp16-nhwc
conv-n2-c4-k8-in9x9-kernel3x3-groups4-fp32-nchw
conv-n3-c5-k7-in19-kernel4-stride3-pad2+1-bias-fp32-nchw
conv-n3-c16-k16-in32-kernel3-pad2-dilation2-fp16-nhwc
conv-n2-c8-k8-in17-kernel5-groups2-fp64-nchw
conv-n2-c3-k4-in5x6x7-kernel3x2x3-stride1x2x2-pad1x0x1-bias-fp32-nchw
conv-n1-c16-k16-in6x6x6-kernel3x3x3-pad1x1x1-bf16-nhwc
conv-n2-c8-k8-in4x7x5-kernel1x3x2-dilation1x2x1-groups2-tf32-nhwc
conv-n8-c8-k8-in32x32-kernel3x3-pad1x1-bias-bf16-nhwc
"""

LAYERS = """
conv-n2-c3-k64-in112x112-kernel7x7-stride2x2-pad3x3
conv-n2-c64-k64-in56x56-kernel3x3-pad1x1
conv-n2-c64-k256-in56x56-kernel1x1
conv-n2-c128-k128-in56x56-kernel3x3-stride2x2-pad1x1
conv-n2-c512-k512-in7x7-kernel3x3-pad1x1
conv-n2-c128-k128-in28x28-kernel3x3-pad1x1-groups32
conv-n2-c96-k96-in28x28-kernel7x7-pad3x3-groups96-bias
conv-n2-c32-k96-in28x28-kernel5x5-pad2x2-bias
conv-n2-c80-k384-in300-kernel3-pad1-bias
conv-n1-c32-k32-in8x14x14-kernel3x3x3-pad1x1x1
"""


def build(dtype: str, layout: str, n: int, bias: bool, **geometry: Any) -> Conv:
    return Conv(dtype=dtype, layout=layout, n=n, bias=bias, **shaped(size=(13, 10, 8), **geometry))


def vl_testnn(huge: Grid) -> Iterator[Conv]:
    case = partial(Conv, dtype="fp32", layout="nchw")
    kernels = list(product((1, 2, 3), (1, 3, 5)))
    steps = list(product((1, 2, 3), repeat=2))
    for kernel, bias in product(kernels, (False, True)):
        yield case(n=3, c=10, k=5, size=(3, 5), kernel=kernel, bias=bias)
    for stride, dilation, bias in product(steps, steps, (False, True)):
        yield case(
            n=3, c=10, k=5, size=(9, 16), kernel=(3, 2), stride=stride, dilation=dilation, bias=bias
        )
    for stride in steps:
        yield case(n=1, c=1, k=1, size=(9, 9), kernel=(3, 3), stride=stride)
    for pad in product(range(3), repeat=4):
        yield case(n=1, c=1, k=1, size=(9, 9), kernel=(3, 3), pad=sides(*pad))
    for p, s in product(range(3), range(1, 5)):
        yield case(n=2, c=4, k=5, size=(16, 15), kernel=(3,), stride=(s,), pad=((p, p),), bias=True)
    for kernel in kernels:
        yield case(n=3, c=9, k=3, size=(13, 9), kernel=kernel, groups=3)
    for padding, stride in GPU_GEOMETRIES:
        yield case(
            n=8, c=8, k=10, size=(64, 64), kernel=(11,), stride=stride, pad=padding, bias=True
        )


plain = Tiers(SMOKE, build, FACTORS, LAYERS, vl_testnn, vl_testnn_types=["fp32"], rounds=1)


def cases(tier: str) -> Iterator[Case]:
    yield from plain(tier)
    yield from fused(tier)
