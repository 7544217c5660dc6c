"""The remedies that a run of the suites can try: another case, engine or errata file."""

from typing import NamedTuple


class Trial(NamedTuple):
    """Each side is a case id and then options. A side that would fault the device is left out."""

    met: str | None
    cured: str
    errata: bool = (
        False  # the cured side runs with the file of `errata`, and must avoid its engines
    )


TORCH, JAX, CUPY = (f"--backend {name}" for name in ("torch", "jax", "cupy"))
SWEEP = f"{CUPY} --engines all"
ALIGNED = f"{CUPY} --suite memory -k 16-byte"
STANDARD = f"{CUPY} --engine fwd:RNN_ALGO_STANDARD"


def changed(case: str, old: str, new: str, options: str, *, faults: bool = False) -> Trial:
    met = f"{case} {options}"
    return Trial(None if faults else met, met.replace(old, new, 1))


def blocked(case: str, options: str) -> Trial:
    return Trial(f"{case} {options}", f"{case} {options}", errata=True)


def blocked_under_find(case: str) -> Trial:
    """Timing may not pick the bad engine, so the defect is not provoked."""
    return Trial(None, f"{case} {TORCH} --select find", errata=True)


def left_to_the_heuristics(case: str) -> list[Trial]:
    return [Trial(f"{case} {SWEEP}", f"{case} {CUPY}"), blocked_under_find(case)]


def packed(case: str) -> list[Trial]:
    """PyTorch packs a ragged batch."""
    ragged = "-ragged-".join(case.rsplit("-", 1))
    return [
        Trial(f"{case} {TORCH}", cured) for cured in (f"{ragged} {TORCH}", f"{case} {STANDARD}")
    ]


WINOGRAD = "conv-n2-c33-k3-in33x28-kernel5x5-pad6x7-bf16-nchw"
POINTWISE = "conv-n2-c64-k64-in65x65-kernel1x1-fp16-nhwc"
COMPILED = "conv-n2-c32-k8-in16x33-kernel3x3-pad1x0-dilation2x1-fp16-nchw"
GROUPED = "conv-n7-c68-k68-in3-kernel3-pad4-groups17-fp16-nhwc"
GAPS = "conv-n2-c64-k64-in8x8-kernel1x1-fp16-nhwc"
MOBILENET = "conv-n8-c16-k16-in112x112-kernel3x3-pad1x1-groups16-fp16-nhwc"
FUSED = "conv-n2-c16-k16-in9x8-kernel3x3-pad1x1-bias-residual-relu-bf16-nhwc"
DEPTHWISE = "conv-n16-c96-k96-in14x14-kernel3x3-pad1x1-groups96-fp16-nhwc"
TINY_GROUPS = (
    "conv-n1-c36-k18-in1x1-kernel5x11-stride2x1-pad4x8-groups9-bias-residual-relu-fp16-nchw"
)
ONE_ROW = "conv-n8-c64-k64-in8-kernel1-stride2-dilation3-groups64-fp16-nhwc"
ONE_QUERY = "attention-n1-heads2-q1-kv319-d64-dropout0.1-bf16-bshd"
BIASED = "attention-n1-heads2-q256-d160-dv96-bias1x1-bf16-bhsd"
STATIC = "rnn-lstm-n7-t16-c12-h104-fp16"
REFUSED = "rnn-lstm-n1-t1-c1-h129-fp16"
MASKED = "attention-n2-heads4-q128-d64-mask2x1-fp16-bhsd"
JAX_BIAS = "attention-n2-heads2-q72-kv136-d64-bias1x2-bf16-bshd"
CTC = "ctc-n4-t50-c20-labels12-fp32"
WIDER_HEADS = changed(BIASED, "d160-dv96", "d192-dv128", CUPY, faults=True)
NO_DROPOUT = changed(ONE_QUERY, "-dropout0.1", "", CUPY, faults=True)

TRIALS: dict[str, list[Trial]] = {
    "cudnn-wgrad-uneven-padding": [
        changed(
            "conv-n1-c2-k2-in1x1x1-kernel1x1x1-pad0x0x1+0-groups2-fp16-nhwc",
            "in1x1x1-kernel1x1x1-pad0x0x1+0",
            "in1x1x2-kernel1x1x1",
            SWEEP,
        )
    ],
    "cudnn-fft-dgrad-uneven-padding": [
        changed(
            "conv-n1-c1-k1-in1x1-kernel2x2-pad1+0x0+1-tf32-nchw",
            "in1x1-kernel2x2-pad1+0x0+1",
            "in2x2-kernel2x2",
            SWEEP,
        )
    ],
    "cudnn-heuristic-b-uneven-padding": [
        changed(
            "conv-n1-c1-k1-in1-kernel2-pad0+1-fp16-nhwc",
            "in1-kernel2-pad0+1",
            "in2-kernel2",
            f"{CUPY} --engine wgrad:HEUR_MODE_B",
        )
    ],
    "cudnn-winograd-dgrad-wide-padding": [
        changed(WINOGRAD, "nchw", "nhwc", SWEEP),
        blocked(WINOGRAD, TORCH),
        blocked_under_find(WINOGRAD),
    ],
    "cudnn-compiled-engines-ignore-strides": [
        Trial(f"{GAPS} {CUPY} --suite memory -k padded --engine fwd:71", f"{GAPS} {SWEEP}"),
        Trial(f"{FUSED} {CUPY} --suite memory -k padded --engine fused:52", f"{FUSED} {SWEEP}"),
    ],
    "cudnn-compiled-forward-large-batch": [
        changed(
            "convtranspose-n65536-c4-k2-in2-kernel2-stride2-bf16-nchw",
            "n65536",
            "n65535",
            f"{CUPY} --engine fwd:71",
        )
    ],
    "cudnn-compiled-gradients-channels-first": [
        changed(COMPILED, "nchw", "nhwc", SWEEP),
        *left_to_the_heuristics(COMPILED),
    ],
    "cudnn-dgrad-stride-with-dilation": [
        Trial(
            None,
            "conv-n8-c32-k1-in8x3x16-kernel2x2x2-stride3x3x3-pad2x2x2-dilation3x3x3-bf16-nhwc "
            + SWEEP,
        )
    ],
    "cudnn-depthwise-wgrad-half-sums": [
        *(blocked(MOBILENET, framework) for framework in (TORCH, JAX)),
        *(changed(MOBILENET, "fp16", "bf16", framework) for framework in (TORCH, JAX)),
        blocked_under_find(MOBILENET),
    ],
    "cudnn-wide-dgrad-half-sums": left_to_the_heuristics(
        "conv-n8-c32-k32-in81x100-kernel21x11-stride2x1-pad10x5-fp16-nchw"
    ),
    # A pinned algorithm is asked for its workspace in that way.
    "cudnn-get-promises-small-workspace": [
        Trial(
            f"{DEPTHWISE} {CUPY} --suite selection",
            f"{DEPTHWISE} {CUPY} --engine fwd:CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM",
        )
    ],
    "cudnn-pointwise-wgrad-last-terms": [
        blocked(POINTWISE, TORCH),
        blocked(POINTWISE, JAX),
        changed(POINTWISE, "nhwc", "nchw", TORCH),
    ],
    "cudnn-grouped-wgrad-overruns": [Trial(f"{GROUPED} {CUPY}", f"{GROUPED} {TORCH}", errata=True)],
    "cudnn-per-activation-large-batch": [
        changed(
            "bnorm-infer-n65535-c3-in2x2-fp16-nhwc",
            "n65535",
            "n32768",
            f"{CUPY} --engine fwd:BATCHNORM_PER_ACTIVATION",
        )
    ],
    "cudnn-fused-bias-half-unit": [
        changed("conv-n31-c1-k1-in8x31-kernel2x2-stride2x3-bias-tf32-nhwc", "tf32", "fp32", JAX)
    ],
    "cudnn-engines-ignore-alignment": [
        Trial(None, f"conv-n1-c1-k4-in1-kernel1-tf32-nhwc {ALIGNED} --engine wgrad:67")
    ],
    "cudnn-fused-engines-ignore-alignment": [
        Trial(None, f"{FUSED.replace('bf16-nhwc', form)} {ALIGNED} --engines all")
        for form in ("bf16-nhwc", "tf32-nchw")
    ],
    "cudnn-fused-unaligned-does-not-compile": [
        changed(FUSED, "element", "16-byte", f"{CUPY} --suite memory -k element --engine fused:52")
    ],
    "cudnn-bias-gradient-ignores-alignment": [
        Trial(None, f"conv-n2-c16-k16-in9x8-kernel3x3-pad1x1-bias-fp16-nhwc {ALIGNED}")
    ],
    "cudnn-bnorm-ignores-alignment": [Trial(None, f"bnorm-train-n1-c1-in2-fp16-nchw {ALIGNED}")],
    "cudnn-small-rnn-fp16": packed("rnn-lstm-n8-t4-c8-h40-fp16"),
    "cudnn-small-rnn-reverse-gradients": packed("rnn-tanh-n24-t11-c1-h32-bidir-fp16"),
    "cudnn-rnn-approximate-tanh": packed("rnn-lstm-n3-t5-c8-h16-fp32"),
    "cudnn-static-lstm-fp16-nan": [Trial(f"{STATIC} {SWEEP}", f"{STATIC} {STANDARD}")],
    "cudnn-rnn-refusal-keeps-stream": [Trial(f"{REFUSED} {SWEEP}", f"{REFUSED} {STANDARD}")],
    "torch-padded-average-pool-channels-last": [
        changed("pool-avg-n1-c2-in2-kernel2-pad1-fp64-nhwc", "nhwc", "nchw", TORCH)
    ],
    "torch-transposed-wgrad-half-sums": [
        changed(
            "convtranspose-n23-c368-k184-in1-kernel3-outpad2-dilation3-groups23-fp16-nhwc",
            "fp16",
            "fp32",
            f"{TORCH} --seed 7",
        )
    ],
    "torch-depthwise-3d-wgrad-half-sums": [
        changed(
            "conv-n1-c216-k216-in8x14x14-kernel3x3x3-pad1x1x1-groups216-bf16-nchw",
            "bf16",
            "fp32",
            TORCH,
        )
    ],
    "xla-drops-batch-groups": [
        changed(
            "convtranspose-n8-c8-k72-in1-kernel1-stride2-groups8-bias-bf16-nhwc",
            "c8-k72-in1-kernel1-stride2-groups8",
            "c1-k9-in1-kernel1-stride2",
            JAX,
        )
    ],
    "cudnn-attention-one-query-dropout": [NO_DROPOUT],
    "cudnn-attention-one-query-dropout-faults": [NO_DROPOUT],
    "cudnn-attention-dbias-overruns": [WIDER_HEADS],
    "cudnn-attention-dbias-faults": [WIDER_HEADS],
    "cudnn-attention-deterministic-overruns": [
        changed(
            "attention-n1-heads2-kvheads1-q3-d160-dv96-causalend-bf16-bshd",
            "d160-dv96",
            "d192-dv128",
            f"{CUPY} --deterministic",
            faults=True,
        )
    ],
    "jax-attention-empty-rows": [changed(MASKED, "fp16", "bf16", f"{JAX} --suite views -k empty")],
    "jax-attention-float32-bias": [
        Trial(f"{JAX_BIAS} {JAX} --suite views -k float32", f"{JAX_BIAS} {JAX}")
    ],
    "jax-window-sees-the-future": [
        changed("attention-n1-heads1-q128-d64-window32-bf16-bshd", "-window", "-causal-window", JAX)
    ],
    "cudnn-fused-one-output-channels-first": [
        changed(
            "conv-n33-c64-k2-in1-kernel3-stride4-pad2-bias-relu-fp16-nchw", "nchw", "nhwc", SWEEP
        )
    ],
    "cudnn-fused-reads-past-x": [changed(TINY_GROUPS, "c36", "c72", f"{CUPY} --engine fused:10")],
    "cudnn-depthwise-dgrad-one-row": [
        changed(ONE_ROW, *change, CUPY) for change in (("-dilation3", ""), ("nhwc", "nchw"))
    ],
    "cudnn-fused-one-output-faults": [
        changed(
            "conv-n7-c212-k212-in1-kernel7-stride3-pad3-groups53-bias-residual-int8-nchw",
            "nchw",
            "nhwc",
            SWEEP,
            faults=True,
        )
    ],
    "jax-int8-groups": [
        changed("conv-n1-c4-k4-in1x1-kernel1x1-groups2-int8-nchw", "int8", "fp32", JAX)
    ],
    "jax-int8-as-filter-gradient": [
        changed("conv-n5-c28-k8-in2x28-kernel2x2-dilation1x3-int8-nhwc", "int8", "fp32", JAX)
    ],
    "jax-int8-padded-groups": [
        changed("conv-n2-c160-k180-in4x2-kernel1x1-pad1x1-groups5-int8-nhwc", "int8", "fp32", JAX)
    ],
    "jax-lstm-dropout": [
        changed("rnn-lstm-n8-t12-c8-h48-layers2-dropout0.25-tf32", "-layers2-dropout0.25", "", JAX)
    ],
    "torch-ctc-cannot-be-captured": [
        Trial(f"{CTC} {TORCH} --suite launches -k graph", f"{CTC} {TORCH}")
    ],
}
