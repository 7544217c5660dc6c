from collections.abc import Iterator
from dataclasses import replace

from cudnn_conformance.cases import Case
from cudnn_conformance.ops import parse_case

# Layers of real networks, at batches that they are trained with.
SMOKE = """
conv-n32-c128-k128-in28x28-kernel3x3-pad1x1-fp16-nhwc
convtranspose-n32-c256-k128-in16x16-kernel4x4-stride2x2-pad1x1-bf16-nhwc
pool-max-n8-c64-in112x112-kernel3x3-stride2x2-pad1x1-fp16-nhwc
bnorm-train-n32-c128-in28x28-fp16-nhwc
rnn-lstm-n32-t50-c256-h512-tf32
attention-n1-heads32-kvheads8-q2048-d128-causal-bf16-bshd
gridsample-n8-c64-in96x128-out96x128-fp16-nchw
ctc-n32-t400-c29-labels100-fp32
"""
STANDARD = """
conv-n8-c3-k64-in224x224-kernel7x7-stride2x2-pad3x3-fp16-nhwc
conv-n16-c64-k64-in56x56-kernel3x3-pad1x1-tf32-nchw
conv-n32-c256-k256-in14x14-kernel3x3-pad1x1-fp32-nchw
conv-n32-c512-k512-in7x7-kernel3x3-pad1x1-bf16-nhwc
conv-n32-c1024-k256-in14x14-kernel1x1-bf16-nhwc
conv-n16-c256-k256-in28x28-kernel3x3-stride2x2-pad1x1-groups32-fp16-nhwc
conv-n16-c192-k192-in28x28-kernel7x7-pad3x3-groups192-bf16-nhwc
conv-n32-c256-k1024-in14x14-kernel1x1-bias-residual-relu-fp16-nhwc
conv-n2-c80-k384-in3000-kernel3-pad1-fp16-nchw
conv-n2-c32-k32-in16x56x56-kernel3x3x3-pad1x1x1-bf16-nhwc
convtranspose-n4-c128-k64-in64x64-kernel2x2-stride2x2-tf32-nchw
pool-avg-n32-c2048-in7x7-kernel7x7-fp32-nchw
bnorm-infer-n32-c512-in14x14-fp32-nchw
rnn-gru-n32-t50-c256-h256-layers2-bidir-fp16
attention-n16-heads12-q384-d64-fp16-bshd
attention-n8-heads32-kvheads8-q1-kv2050-d128-bf16-bhsd
"""
NIGHTLY_TYPES = ("tf32", "fp16", "bf16")


def cases(tier: str) -> Iterator[Case]:
    """The nightly tier adds each layer in the other types that networks are trained in."""
    ids = (SMOKE if tier == "smoke" else SMOKE + STANDARD).split()
    yield from map(parse_case, ids)
    if tier == "nightly":
        for case in map(parse_case, ids):
            yield from (replace(case, dtype=own) for own in NIGHTLY_TYPES if own in case.types)
