"""Scaled dot-product attention."""

from ...libcudnn import Engine
from ..op import Engines, LogReader, Op, each_pass_by_name, no_allowance
from .bounds import answers_and_bounds
from .case import Attention
from .fills import draw_attention
from .fuzzing import random_attention
from .log import attentions_in, recognised
from .trials import attention_effort, attention_trials
from .views import attention_views

PASSES = ("fwd", "bwd")

OP = Op(
    case_type=Attention,
    place=6,
    canary="attention-n1-heads2-q16-d64-causal-bf16-bshd",
    fills=lambda case: case.fills,
    draw=draw_attention,
    bounds=lambda case, problem: answers_and_bounds(case, problem)[1],
    trials=attention_trials,
    allowance=no_allowance,
    proof=each_pass_by_name,
    log=LogReader((), recognised, attentions_in),
    effort=attention_effort,
    not_repeatable_in=lambda case: ["torch"],  # it only warns that cuDNN's is not
    fuzzer=random_attention,
    fuzz_weight=2,
    engines=Engines(
        family="attention",
        named={},
        numbered=PASSES,
        sources=lambda _, only: [Engine("frontend", own) for own in PASSES if only in (own, None)],
        as_swept=lambda case, _: case,
        keeps_its_numbers=False,
    ),
    non_finite=lambda case: {},  # a masked key's NaN may or may not spread
    views=attention_views,
    not_covered=("fp8 attention", "paged attention"),
)
