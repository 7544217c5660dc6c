from collections.abc import Iterator

from cudnn_conformance.cases import Case
from cudnn_conformance.ops import parse_case

# Each has dozens of views, so these are few.
SMOKE = "pool-avgpad-n2-c8-in6x8-kernel2x2-fp16-nchw"
STANDARD = """
conv-n2-c16-k8-in6x8-kernel3x3-pad1x1-bias-fp16-nchw
conv-n2-c16-k16-in6x8-kernel3x3-pad1x1-bias-residual-relu-fp16-nhwc
convtranspose-n2-c8-k8-in4x8-kernel4x4-stride2x2-pad1x1-bf16-nhwc
bnorm-train-n4-c8-in6x8-fp16-nhwc
rnn-lstm-n2-t5-c8-h16-tf32
attention-n2-heads4-q128-d64-mask2x1-fp16-bhsd
gridsample-n2-c8-in9x8-out6x8-fp32-nchw
ctc-n4-t16-c8-labels5-fp32
"""
NIGHTLY = """
conv-n2-c32-k32-in9x9-kernel3x3-pad1x1-groups32-bf16-nhwc
conv-n2-c8-k16-in5x6x7-kernel3x3x3-tf32-nhwc
conv-n3-c8-k8-in33-kernel4-fp32-nchw
convtranspose-n2-c16-k8-in6x5-kernel2x2-stride2x2-tf32-nchw
pool-max-n2-c8-in15x14-kernel3x3-stride2x2-pad1x1-bf16-nhwc
bnorm-infer-n3-c8-in5x6-fp32-nchw
bnorm-train-n4-c16-in7x9-fp32-nchw
rnn-gru-n3-t6-c8-h8-layers2-bidir-fp16
attention-n2-heads8-kvheads2-q200-d128-causal-bf16-bshd
attention-n2-heads2-q72-kv136-d64-bias1x2-bf16-bshd
attention-n2-heads2-q128-d64-mask1x1-bf16-bshd
attention-n2-heads4-kvheads1-q1-kv300-d64-fp16-bhsd
"""


def cases(tier: str) -> Iterator[Case]:
    ids = {"smoke": SMOKE, "standard": SMOKE + STANDARD, "nightly": SMOKE + STANDARD + NIGHTLY}
    return map(parse_case, ids[tier].split())


def nightly(tier: str) -> Iterator[Case]:
    """For tests whose failures are faults on the device, which the driver logs as Xid errors."""
    return map(parse_case, (SMOKE + STANDARD).split() if tier == "nightly" else ())
