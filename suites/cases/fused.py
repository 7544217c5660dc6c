"""Convolutions that have only a forward pass: the fused ones, and those in int8."""

from typing import Any

from cudnn_conformance.ops.conv.case import Conv

from .tiers import Tiers

SMOKE = """
conv-n2-c16-k16-in9x8-kernel3x3-pad1x1-bias-residual-relu-fp16-nhwc
conv-n2-c3-k5-in9x8-kernel3x3-pad1x1-bias-relu-fp32-nchw
conv-n2-c16-k32-in7x7-kernel1x1-residual-relu-tf32-nhwc
conv-n3-c8-k8-in19-kernel3-stride2-pad0+1-relu-bf16-nchw
conv-n2-c4-k6-in5x4x3-kernel2x2x2-groups2-bias-residual-fp64-nhwc
conv-n2-c16-k32-in9x8-kernel3x3-pad1x1-int8-nhwc
conv-n2-c32-k32-in7x7-kernel1x1-bias-residual-relu-int8-nhwc
"""

# The first, a middle and the last convolution of a ResNet, with its batch norms folded in.
LAYERS = """
conv-n2-c3-k64-in112x112-kernel7x7-stride2x2-pad3x3-bias-relu
conv-n2-c128-k128-in28x28-kernel3x3-pad1x1-bias-relu
conv-n2-c512-k2048-in7x7-kernel1x1-bias-residual-relu
"""

FACTORS: dict[str, list[Any]] = {
    "words": ["relu", "bias relu", "bias residual", "bias residual relu"],
    "channels": [(3, 5, 1), (32, 64, 1), (16, 16, 2)],
    "window": [(1, 1, 0), (3, 1, 1), (3, 2, 0)],
}


def build(
    words: str, channels: tuple[int, int, int], window: tuple[int, int, int], **form: Any
) -> Conv:
    (c, k, groups), (taps, stride, pad) = channels, window
    geometry = {"size": (13, 10), "kernel": (taps,), "stride": (stride,), "pad": ((pad, pad),)}
    fields: dict[str, Any] = form | geometry | dict.fromkeys(words.split(), True)
    return Conv(n=3, c=c, k=k, groups=groups, **fields)


cases = Tiers(SMOKE, build, FACTORS, LAYERS, rounds=1, types=Conv.types)
