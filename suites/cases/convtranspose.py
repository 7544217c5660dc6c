from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from cudnn_conformance.ops.convtranspose.case import ConvTranspose

from .geometry import FACTORS, GPU_GEOMETRIES, shaped, sides
from .tiers import Grid, Tiers

SMOKE = """
convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-bias-fp64-nchw
convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-bias-fp32-nchw
convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-bias-tf32-nchw
convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-bias-fp16-nchw
convtranspose-n2-c8-k4-in5x6-kernel3x4-stride2x2-pad1x1-bias-bf16-nchw
convtranspose-n2-c32-k16-in8x8-kernel4x4-stride2x2-pad1x1-fp32-nhwc
convtranspose-n2-c32-k16-in8x8-kernel4x4-stride2x2-pad1x1-tf32-nhwc
convtranspose-n2-c32-k16-in8x8-kernel2x2-stride2x2-fp16-nhwc
convtranspose-n2-c32-k16-in8x8-kernel3x3-stride2x2-pad1x1-outpad1x1-bf16-nhwc
convtranspose-n1-c3-k3-in1x1-kernel6x2-stride2x2-pad0+1x0+1-fp32-nchw
convtranspose-n2-c3-k5-in5x4-kernel3x3-stride3x2-pad2+1x1-outpad2x0-fp32-nchw
convtranspose-n2-c4-k4-in5x5-kernel3x3-pad1x1-outpad1x1-dilation2x2-fp32-nchw
convtranspose-n2-c6-k9-in5x4-kernel3x2-stride2x1-groups3-bias-fp16-nchw
convtranspose-n2-c8-k8-in6x6-kernel4x4-stride2x2-pad1x1-groups8-fp32-nhwc
convtranspose-n3-c5-k3-in9-kernel2-stride3-outpad1-bias-fp64-nhwc
convtranspose-n2-c16-k8-in16-kernel8-stride4-pad2-bf16-nchw
convtranspose-n2-c4-k3-in3x4x5-kernel2x3x2-stride2x1x2-pad0x1x0-fp32-nchw
convtranspose-n1-c16-k8-in4x4x4-kernel2x2x2-stride2x2x2-bias-fp16-nhwc
"""

LAYERS = """
convtranspose-n2-c256-k128-in8x8-kernel4x4-stride2x2-pad1x1
convtranspose-n2-c128-k64-in28x28-kernel2x2-stride2x2-bias
convtranspose-n2-c128-k64-in100-kernel16-stride8-pad4-bias
convtranspose-n1-c64-k32-in8x8x8-kernel2x2x2-stride2x2x2
"""


def build(
    dtype: str, layout: str, n: int, bias: bool, outpad: bool, **geometry: Any
) -> ConvTranspose:
    most = tuple(
        max(s, d) - 1 for s, d in zip(geometry["stride"], geometry["dilation"], strict=True)
    )
    fields = shaped(size=(7, 6, 4), outpad=most if outpad else (), **geometry)
    return ConvTranspose(dtype=dtype, layout=layout, n=n, bias=bias, **fields)


def vl_testnn(huge: Grid) -> Iterator[ConvTranspose]:
    case = partial(ConvTranspose, dtype="fp32", layout="nchw", bias=True)
    few = (1, 2, 3)
    for c, n, k in product(few, (1, 2, 3, 4), few):
        yield case(n=n, c=c, k=k, size=(10, 12), kernel=(3, 4))
    for row in huge(down=few, across=few, top=few, bottom=few, left=few, right=few):
        stride = (row.pop("down"), row.pop("across"))
        yield case(n=2, c=3, k=3, size=(5, 6), kernel=(3, 4), stride=stride, pad=sides(**row))
    for groups, c, k in product(few, repeat=3):
        yield case(n=3, c=c * groups, k=k * groups, size=(10, 12), kernel=(3, 4), groups=groups)
    for up, factor in product((1, 2), repeat=2):
        width = up * factor
        for crop in range(1, width):
            split = ((crop // 2, crop - crop // 2),)
            yield case(
                n=4, c=3, k=3, size=(1, 1), kernel=(3 * width, width), stride=(up,), pad=split
            )
    for pad, stride in GPU_GEOMETRIES:
        yield case(n=32, c=32, k=10, size=(32, 32), kernel=(11,), stride=stride, pad=pad)


factors: dict[str, list[Any]] = FACTORS | {
    "kernel": [(1, 1, 1), (3, 3, 3), (4, 2, 3)],
    "outpad": [False, True],
}
cases = Tiers(SMOKE, build, factors, LAYERS, vl_testnn, vl_testnn_types=["fp32"], rounds=1)
