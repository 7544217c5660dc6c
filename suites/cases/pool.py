from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from cudnn_conformance.ops.pool.case import Pool

from .geometry import cut, sides
from .tiers import Grid, Tiers

SMOKE = """
pool-max-n2-c3-in15x14-kernel3x3-stride2x2-pad1x1-fp64-nchw
pool-max-n2-c3-in15x14-kernel3x3-stride2x2-pad1x1-fp32-nchw
pool-max-n2-c3-in15x14-kernel3x3-stride2x2-pad1x1-fp16-nchw
pool-max-n2-c8-in15x14-kernel3x3-stride2x2-pad1x1-bf16-nhwc
pool-max-n2-c8-in8x8-kernel2x2-stride2x2-tf32-nhwc
pool-max-n2-c3-in9x8-kernel3x4-stride2x1-pad0+1x2+1-fp32-nchw
pool-max-n3-c5-in17-kernel4-stride3-pad2-fp16-nhwc
pool-max-n2-c3-in5x6x7-kernel2x3x2-stride2x1x2-fp32-nchw
pool-avg-n2-c3-in15x14-kernel3x3-pad1x1-fp32-nchw
pool-avg-n2-c3-in15x14-kernel3x3-stride2x2-pad1x1-fp64-nhwc
pool-avg-n2-c16-in7x7-kernel7x7-fp16-nhwc
pool-avg-n3-c5-in16-kernel3-stride2-pad0+1-bf16-nchw
pool-avg-n2-c4-in6x5x4-kernel3x3x3-pad1x1x1-fp32-nhwc
pool-avgpad-n2-c3-in15x14-kernel3x3-pad1x1-fp32-nchw
pool-avgpad-n2-c8-in9x8-kernel3x2-stride2x2-pad2x1+0-bf16-nhwc
pool-avgpad-n3-c5-in17-kernel5-stride2-pad2-fp64-nchw
pool-avgpad-n2-c3-in5x6x7-kernel2x3x3-stride2x2x2-pad1x1x1-fp16-nchw
"""

LAYERS = """
pool-max-n2-c64-in112x112-kernel3x3-stride2x2-pad1x1
pool-max-n2-c256-in20x20-kernel5x5-pad2x2
pool-avg-n4-c2048-in7x7-kernel7x7
pool-avgpad-n2-c192-in35x35-kernel3x3-pad1x1
"""

FACTORS: dict[str, list[Any]] = {
    "mode": list(Pool.modes),
    "rank": [1, 2, 3],
    "kernel": [(2, 2, 2), (3, 3, 3), (5, 2, 3)],
    "stride": [(1, 1, 1), (2, 2, 2), (3, 4, 1)],
    "pad": [((0, 0),) * 3, ((1, 1),) * 3, ((1, 1), (0, 0), (1, 1)), ((0, 1), (1, 0), (1, 1))],
    "c": [3, 16],
    "n": [1, 4],
}


def build(dtype: str, layout: str, mode: str, n: int, c: int, **geometry: Any) -> Pool:
    return Pool(
        dtype=dtype, layout=layout, mode=mode, n=n, c=c, **cut(size=(13, 10, 7), **geometry)
    )


def vl_testnn(huge: Grid) -> Iterator[Pool]:
    for mode in ("avg", "max"):
        case = partial(Pool, mode=mode, n=2, c=3, size=(15, 14), dtype="fp32", layout="nchw")
        for kernel in product((1, 2), (1, 2, 3)):
            yield case(kernel=kernel)
        for taps, pad, step in product((1, 2, 3), range(3), range(1, 5)):
            if pad < taps:
                yield case(kernel=(taps,), stride=(step,), pad=((pad, pad),))
        for stride in product((1, 2), (1, 2, 3)):
            yield case(kernel=(3, 2), stride=stride)
        for before, after in product(range(3), repeat=2):
            yield case(kernel=(3, 4), stride=(2, 1), pad=sides(0, 0, before, after))
            yield case(kernel=(3, 4), stride=(2, 1), pad=sides(before, after, 2, 1))


cases = Tiers(SMOKE, build, FACTORS, LAYERS, vl_testnn)
