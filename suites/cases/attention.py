"""cuDNN compiles a kernel for each head size, type and feature, and none for a new length."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice, product

from cudnn_conformance.cases import Case, CaseError
from cudnn_conformance.ops import parse_case

from .tiers import listed

SMOKE = """
attention-n2-heads2-q65-kv129-d64-bf16-bhsd
attention-n1-heads4-kvheads2-q130-d64-causal-bf16-bshd
attention-n2-heads4-kvheads1-q1-kv200-d64-bf16-bhsd
attention-n2-heads2-q66-kv34-d64-bias1x2-fp16-bshd
attention-n3-heads2-q40-kv72-d64-causalend-window24-ragged-fp16-bhsd
attention-n2-heads2-q48-d64-mask2x1-dropout0.25-fp16-bshd
"""

# The head sizes and features of the standard tier, each with its type. B and H are filled in.
KERNELS = """
d64-bf16
d64-causal-bf16
d64-window37-fp16
d64-causal-window128-scale0.3-bf16
d64-ragged-bf16
d64-causalend-window100-ragged-fp16
d64-biasBxH-fp16
d64-causal-bias1xH-bf16
d64-bias1x1-ragged-fp16
d64-maskBx1-fp16
d64-dropout0.25-bf16
d64-causalend-bf16
d64-causal-dropout0.1-fp16
d128-fp16
d128-causal-bf16
d40-scale1-fp16
d256-causal-bf16
d64-dv32-bf16
d192-dv128-causal-bf16
"""
CASES_PER_KERNEL = 5
# The nightly tier has each of those features in both types, on these head sizes too.
NIGHTLY_HEAD_SIZES = ("d8", "d32", "d64", "d80", "d128", "d256", "d64-dv128", "d192-dv128")
CASES_PER_NIGHTLY_KERNEL = 2

# Kernels work in tiles of 16 to 256 queries or keys.
EDGES = (16, 32, 64, 128, 192, 256, 320, 384, 512, 576, 640, 768, 1024)
# JAX trains on even lengths alone, so those come on both sides of an edge too.
LENGTHS = [edge + step for edge, step in product(EDGES, (0, 1, -2, -1, 2))]
SAMPLES_AND_HEADS = ((1, 2, 2), (2, 2, 1), (1, 4, 2), (2, 1, 1), (1, 3, 1))

# Long enough for a lost key to hide in any tolerance.
LONG = """
attention-n1-heads2-kvheads1-q4-kv65536-d64-bf16-bshd
attention-n2-heads4-kvheads1-q1-kv16385-d128-fp16-bhsd
attention-n1-heads1-q4097-d64-causal-bf16-bshd
"""
NIGHTLY_LONG = """
attention-n1-heads2-q32768-d64-causal-bf16-bshd
attention-n1-heads2-kvheads1-q16383-d128-causal-window4096-fp16-bhsd
attention-n2-heads2-q8192-kv8194-d64-ragged-bf16-bshd
attention-n1-heads4-kvheads1-q1-kv131073-d128-bf16-bshd
"""


def shapes() -> Iterator[tuple[int, int, int, int, int, str]]:
    """Every length comes as that of the queries and of the keys, alone and with another."""
    count = len(LENGTHS)
    for turn, (n, heads, kvheads) in enumerate(cycle(SAMPLES_AND_HEADS)):
        kv, other = (LENGTHS[(stride * turn + 2) % count] for stride in (17, 22))
        q = 1 if turn % 11 == 5 else kv if turn % 2 else other
        yield n, heads, kvheads, q, kv, ("bhsd", "bshd")[turn // 2 % 2]


def on_any_shape(
    kernel: str, endless: Iterator[tuple[int, int, int, int, int, str]]
) -> Iterator[Case]:
    for n, heads, kvheads, q, kv, layout in endless:
        words = kernel.replace("B", str(n)).replace("H", str(heads))
        with suppress(CaseError):
            yield parse_case(
                f"attention-n{n}-heads{heads}-kvheads{kvheads}-q{q}-kv{kv}-{words}-{layout}"
            )


def cases(tier: str) -> Iterator[Case]:
    yield from map(parse_case, SMOKE.split())
    endless = shapes()
    if tier != "smoke":
        for kernel in KERNELS.split():
            yield from islice(on_any_shape(kernel, endless), CASES_PER_KERNEL)
        yield from map(parse_case, LONG.split())
    if tier == "nightly":
        features = (kernel.split("-")[1:-1] for kernel in KERNELS.split() if "-dv" not in kernel)
        for own, size, dtype in product(
            dict.fromkeys(map(tuple, features)), NIGHTLY_HEAD_SIZES, ("fp16", "bf16")
        ):
            yield from islice(
                on_any_shape("-".join([size, *own, dtype]), endless), CASES_PER_NIGHTLY_KERNEL
            )
        yield from map(parse_case, NIGHTLY_LONG.split())
        yield from (case for case in listed() if case.op == "attention")
