"""Hypothesis strategies for small valid cases, and the reference's results on random data."""

import zlib
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from cudnn_conformance.cases.base import LAYOUTS
from cudnn_conformance.cases.precision import FLOAT_TYPES
from cudnn_conformance.ops.attention.case import Attention
from cudnn_conformance.ops.bnorm.case import BNorm
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.convtranspose.case import ConvTranspose
from cudnn_conformance.ops.ctc.case import Ctc
from cudnn_conformance.ops.gridsample.case import GridSample
from cudnn_conformance.ops.pool.case import Pool
from cudnn_conformance.ops.rnn.case import Rnn
from suites.references import REFERENCES

dtypes = st.sampled_from(FLOAT_TYPES)
layouts = st.sampled_from(LAYOUTS)
counts = st.integers(1, 3)


def sides(most):
    return st.tuples(st.integers(0, most), st.integers(0, most))


def sizes_from(least):
    return st.integers(max(least, 1), max(least, 1) + 5)


@st.composite
def spatial_fields(draw, axis):
    """Each axis is drawn whole, so that no case has to be thrown away as invalid."""
    axes = [draw(axis) for _ in range(draw(st.integers(1, 3)))]
    per_axis = {field: tuple(own[field] for own in axes) for field in axes[0]}
    return per_axis | {"n": draw(counts), "dtype": draw(dtypes), "layout": draw(layouts)}


@st.composite
def channel_fields(draw):
    groups = draw(counts)
    c, k = groups * draw(counts), groups * draw(counts)
    return {"c": c, "k": k, "groups": groups, "bias": draw(st.booleans())}


@st.composite
def conv_axes(draw):
    kernel, stride, dilation, pad = draw(st.tuples(st.integers(1, 4), counts, counts, sides(3)))
    size = draw(sizes_from((kernel - 1) * dilation + 1 - sum(pad)))
    return {"size": size, "kernel": kernel, "stride": stride, "dilation": dilation, "pad": pad}


@st.composite
def convtranspose_axes(draw):
    size, kernel, stride, dilation = draw(st.tuples(*[st.integers(1, 4)] * 2, counts, counts))
    outpad = draw(st.integers(0, max(stride, dilation) - 1))
    spare = (size - 1) * stride + (kernel - 1) * dilation + outpad
    before = draw(st.integers(0, min(3, spare)))
    after = draw(st.integers(0, min(3, spare - before)))
    window = {"kernel": kernel, "stride": stride, "dilation": dilation}
    return window | {"size": size, "pad": (before, after), "outpad": outpad}


@st.composite
def pool_axes(draw):
    kernel = draw(st.integers(1, 4))
    pad = draw(sides(kernel - 1))
    size = draw(sizes_from(kernel - sum(pad)))
    return {"size": size, "kernel": kernel, "stride": draw(counts), "pad": pad}


@st.composite
def convs(draw):
    return Conv(**draw(spatial_fields(conv_axes())), **draw(channel_fields()))


@st.composite
def convtransposes(draw):
    return ConvTranspose(**draw(spatial_fields(convtranspose_axes())), **draw(channel_fields()))


@st.composite
def pools(draw):
    mode = draw(st.sampled_from(Pool.modes))
    return Pool(mode=mode, c=draw(counts), **draw(spatial_fields(pool_axes())))


@st.composite
def bnorms(draw):
    mode = draw(st.sampled_from(BNorm.modes))
    fields = draw(spatial_fields(st.fixed_dictionaries({"size": sizes_from(1)})))
    if mode == "train" and set(fields["size"]) == {1}:
        fields["n"] += 1
    eps = draw(st.sampled_from((BNorm.eps, 1e-12, 0.001, 1.0)))
    return BNorm(mode=mode, c=draw(counts), eps=eps, **fields)


@st.composite
def rnns(draw):
    mode, h = draw(st.sampled_from(Rnn.modes)), draw(st.integers(1, 5))
    return Rnn(
        mode=mode,
        n=draw(st.integers(1, 4)),
        t=draw(st.integers(1, 5)),
        c=draw(st.integers(1, 4)),
        h=h,
        layers=draw(counts),
        proj=draw(st.integers(0, h - 1)) if mode == "lstm" else 0,
        dtype=draw(dtypes),
        **{flag: draw(st.booleans()) for flag in ("bidir", "nobias", "ragged")},
    )


@st.composite
def attentions(draw):
    n, kvheads, q = draw(counts), draw(counts), draw(st.integers(1, 7))
    heads, kv = kvheads * draw(counts), draw(st.integers(1, 7))
    words = draw(st.sampled_from([{}, {"causal": True}, {"causalend": q <= kv}]))
    outer = draw(st.sampled_from([(1, 1), (n, 1), (1, heads), (n, heads)]))
    words |= draw(st.sampled_from([{}, {"bias": outer}, {"mask": outer}]))
    words |= draw(st.sampled_from([{}, {"window": max(q - kv, 0) + draw(counts)}]))
    words |= draw(st.sampled_from([{}, {"scale": 0.7}, {"ragged": True}]))
    sizes = {"n": n, "heads": heads, "kvheads": kvheads, "q": q, "kv": kv}
    form = {"dtype": draw(dtypes), "layout": draw(st.sampled_from(Attention.layouts))}
    return Attention(**sizes, d=draw(counts), dv=draw(counts), **words, **form)


@st.composite
def fused_convs(draw):
    residual, relu = draw(st.sampled_from([(True, False), (False, True), (True, True)]))
    return replace(draw(convs()), residual=residual, relu=relu)


def gridsamples():
    plane = st.tuples(sizes_from(1), sizes_from(1))
    form = {"dtype": st.sampled_from(GridSample.types), "layout": layouts}
    return st.builds(GridSample, n=counts, c=counts, size=plane, out=plane, **form)


@st.composite
def ctcs(draw):
    n, t, c = draw(st.tuples(st.integers(1, 6), st.integers(1, 12), st.integers(2, 5)))
    words = {word: draw(st.booleans()) for word in ("ragged", "zeroinf", *["empty"] * (n > 1))}
    return Ctc(n=n, t=t, c=c, labels=draw(st.integers(1, t)), dtype="fp32", **words)


def cases():
    spatial = convs(), fused_convs(), convtransposes(), pools(), bnorms(), gridsamples()
    return st.one_of(*spatial, rnns(), attentions(), ctcs())


def random_tensors(case):
    """Dense float64 inputs and upstream gradients, whatever the case's type."""
    rng = np.random.default_rng(zlib.crc32(case.id.encode()))
    shapes = case.input_shapes | case.upstream_shapes
    tensors = {name: rng.uniform(-1, 1, shape) for name, shape in shapes.items()}
    if "running_var" in tensors:
        tensors["running_var"] += 1.5
    if "mask" in tensors:
        tensors["mask"] = 1.0 * (tensors["mask"] > -0.5)
    if "grid" in tensors:
        tensors["grid"] *= 1.5
    if case.op == "attention" and case.dropout:
        tensors["keep"] = rng.random((case.n, case.heads, case.q, case.kv)) > case.dropout
    return tensors


def reference_results(case, tensors):
    if case.op == "rnn" and case.dropout:
        draws = np.random.default_rng(0).random((case.layers - 1, *case.shapes["dy"]))
        tensors = tensors | {"masks": list(draws > case.dropout)}
    return REFERENCES[case.op](**tensors, **case.parameters)
