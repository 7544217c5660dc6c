from collections.abc import Iterator
from functools import partial

from cudnn_conformance.cases import Case
from cudnn_conformance.ops.bnorm.case import BNorm
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.network.case import Network, Tanh
from cudnn_conformance.ops.pool.case import Pool
from cudnn_conformance.ops.rnn.case import Rnn


def lenet(dtype: str, layout: str) -> Network:
    """Smooth, so that rounding flips no relu or maximum; 4x4, so that no Winograd engine fits."""
    n = 20
    conv = partial(Conv, n=n, kernel=(4,), dtype=dtype, layout=layout)

    def block(c: int, k: int, size: int) -> list[Case]:
        out = (size - 3, size - 3)
        return [
            conv(c=c, k=k, size=(size, size)),
            BNorm(mode="train", n=n, c=k, size=out, dtype=dtype, layout=layout),
            Tanh(shape=(n, k, *out), dtype=dtype),
            Pool(
                mode="avg", n=n, c=k, size=out, kernel=(2,), stride=(2,), dtype=dtype, layout=layout
            ),
        ]

    layers = (
        *block(1, 8, 25),
        *block(8, 16, 11),
        conv(c=16, k=64, size=(4, 4), bias=True),
        Tanh(shape=(n, 64, 1, 1), dtype=dtype),
        conv(c=64, k=10, size=(1, 1), kernel=(1,), bias=True),
    )
    return Network(name="lenet", layers=layers, class_axis=1, learning_rate=0.3, dtype=dtype)


def tagger(dtype: str) -> Network:
    """A class for each step of sequences of different lengths."""
    lstm = partial(Rnn, mode="lstm", n=4, t=6, ragged=True, dtype=dtype)
    layers = (lstm(c=8, h=16, bidir=True), lstm(c=32, h=8))
    return Network(name="tagger", layers=layers, class_axis=2, learning_rate=8, dtype=dtype)


def cases(tier: str) -> Iterator[Network]:
    yield from (lenet("fp32", "nchw"), tagger("fp32"))
    if tier != "smoke":
        yield from (lenet(dtype, "nhwc") for dtype in ("tf32", "fp16", "bf16"))
        yield from (lenet("fp64", "nchw"), *map(tagger, ("fp64", "tf32", "fp16", "bf16")))
