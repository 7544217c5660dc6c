"""The inputs of a case. docs/judging.md says why each is drawn as it is."""

import math
import zlib
from enum import StrEnum
from functools import singledispatch

import numpy as np
from numpy.random import Generator

from .base import Case, Shape, SpatialCase, Tensors
from .folding import as_drawn
from .network import Network, Tanh
from .ops import BNorm, Conv, Pool, Rnn

# In longer real-valued sums, the allowance for rounding would grow until it hid TF32.
MAX_REAL_TERMS = 4096
# How many standard deviations of an integer sum must still be exact in the case's type.
INTEGER_HEADROOM = 6
# In a sum of so many, even Winograd's largest tile errs by far less than one of them.
THIN_TERMS = 8


class Fill(StrEnum):
    INTEGER = "integer"
    THIN = "thin"  # integers, of which nearly all are zero
    REAL = "real"


def fills_of(case: Case) -> tuple[Fill, ...]:
    return (Fill.INTEGER, Fill.REAL) if isinstance(case, SpatialCase) else (Fill.REAL,)


def generator(case: Case, purpose: str, seed: int) -> Generator:
    """The same numbers whatever else runs, and in whichever order."""
    return np.random.default_rng([seed, zlib.crc32(f"{case.id} {purpose}".encode())])


def make_inputs(case: Case, fill: Fill, seed: int) -> Tensors:
    """Inputs and upstream gradients, channels first, each rounded to its type."""
    drawn = draw(as_drawn(case), fill, generator(case, fill, seed))
    return {name: case.storage(name).rounded(values) for name, values in drawn.items()}


def term_limit(case: Case, fill: Fill) -> int:
    """How many nonzero terms a sum may have."""
    if fill is Fill.REAL:
        return MAX_REAL_TERMS
    if fill is Fill.THIN:
        return THIN_TERMS
    return int((INTEGER_HEADROOM * case.precision.product_unit) ** -2)


@singledispatch
def draw(case: Case, fill: Fill, rng: Generator) -> Tensors:
    raise NotImplementedError(f"no inputs are defined for {case.op}")


@draw.register
def draw_conv(case: Conv, fill: Fill, rng: Generator) -> Tensors:
    shapes = case.input_shapes | case.upstream_shapes
    tensors = {name: values(shape, fill, rng) for name, shape in shapes.items()}
    room = {name: term_limit(case, fill) / terms for name, terms in case.sum_lengths.items()}
    if fill is Fill.THIN:
        # Each sum has two of the three operands. These densities give all sums the same length.
        product = math.sqrt(room["y"] * room["dx"] * room["dw"])
        for name in ("x", "w", "dy"):
            without_it = room[{"x": "dx", "w": "dw", "dy": "y"}[name]]
            thin(tensors[name], product / without_it, rng, ends=(1,) * (2 + case.rank))
        return tensors

    dy_density = min(1, room["db"] if case.bias else math.sqrt(room["dw"]))
    reach = tuple(map(sum, zip(case.span, case.stride, strict=True)))
    thin(tensors["dy"], dy_density, rng, ends=(1, case.k, *[1] * case.rank))
    thin(tensors["x"], room["dw"] / dy_density, rng, ends=(1, case.c, *reach))
    thin(tensors["w"], min(room["y"], room["dx"]), rng, ends=(1,) * (2 + case.rank))
    return tensors


@draw.register
def draw_pool(case: Pool, fill: Fill, rng: Generator) -> Tensors:
    x = values(case.input_shapes["x"], fill, rng)
    dy = values(case.upstream_shapes["dy"], fill, rng)
    if case.mode == "max":
        # With every value negative, padding that counts as zero wins its window and shows.
        x = untied_magnitudes(case, rng) * (-1 if fill is Fill.INTEGER else np.sign(x))
        density = term_limit(case, fill) / case.sum_lengths["dx"]
        thin(dy, density, rng, ends=(case.n, case.c, *[1] * case.rank))
    return {"x": x, "dy": dy}


@draw.register
def draw_bnorm(case: BNorm, fill: Fill, rng: Generator) -> Tensors:
    x, dy = (values(case.input_shapes["x"], fill, rng) for _ in range(2))
    axes = (0, *range(2, x.ndim))
    deviation = np.ones(case.c)
    if fill is Fill.INTEGER:
        by_channel = x.reshape(case.n, case.c, -1)
        by_channel[0, :, 0], by_channel[-1, :, -1] = 1, -1  # no constant channel
        if case.values_per_channel > MAX_REAL_TERMS:
            x = rng.standard_normal(x.shape)  # equal squares would all round the same way in a sum
        density = term_limit(case, fill) / case.values_per_channel
        thin(dy, density, rng, ends=(1, case.c, *[1] * case.rank))
    else:
        # Epsilon matters only where the variance is near it.
        deviation = rng.uniform(0.5, 2, case.c)
        least = 2**-9 if case.dtype == "fp16" else 0  # or dx would overflow
        deviation[::3] *= max(math.sqrt(case.eps), least)
        if case.values_per_channel > 1:
            x = (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)
        x = (x + np.expand_dims(rng.uniform(-1, 1, case.c), axes)) * np.expand_dims(deviation, axes)
    return {
        "x": x,
        "scale": signs((case.c,), rng) * rng.uniform(0.5, 2, case.c),
        "bias": rng.standard_normal(case.c),
        "running_mean": deviation * rng.uniform(-1, 1, case.c),
        "running_var": deviation**2 * rng.uniform(0.5, 2, case.c),
        "dy": dy,
    }


@draw.register
def draw_rnn(case: Rnn, fill: Fill, rng: Generator) -> Tensors:
    tensors = {}
    for name, shape in (case.input_shapes | case.upstream_shapes).items():
        # Recurrent weights this small make rounding errors fade instead of growing step by step.
        deviation = 0.5 if name.startswith(("w_hh", "b_")) else 1.0
        if name.startswith("w_"):
            deviation /= math.sqrt(shape[1])
        tensors[name] = deviation * rng.uniform(-math.sqrt(3), math.sqrt(3), shape)
    if case.mode == "relu":
        keep_off_the_kink(case, tensors, rng)
    return tensors


@draw.register
def draw_network(case: Network, fill: Fill, rng: Generator) -> Tensors:
    shapes = case.input_shapes | case.upstream_shapes
    tensors = {name: values(shapes[name], fill, rng) for name in ("x", "dy")}
    for number, layer in case.numbered:
        own = {} if isinstance(layer, Tanh) else draw(layer, fill, rng)
        if isinstance(layer, Conv):
            own["w"] /= math.sqrt(layer.sum_lengths["y"])  # or the next tanh would saturate
        tensors |= case.in_layer(number, own)
    return tensors


def keep_off_the_kink(case: Rnn, tensors: Tensors, rng: Generator) -> None:
    """Let one signal of +1 or -1 dominate every pre-activation, so rounding cannot flip a relu.

    Input channel 0 carries the signal. Units 0 and 1 hand its positive and its negative part on
    to the next layer; a layer of one unit can hand on only a positive signal.
    """
    tensors["x"][..., 0] = signs((case.t, case.n), rng) if case.h > 1 or case.layers == 1 else 1
    for name in case.weight_shapes:
        tensors[name] /= 10
        tensors[name][:2] /= case.layers
    for sweep in range(case.sweeps):
        response = signs((case.h,), rng)
        response[:2] = (1, -1)[: case.h]
        w_ih = tensors[f"w_ih_{sweep}"]
        w_ih[:, 0] = response
        if sweep >= case.directions and case.h > 1:
            w_ih[:, 1] = -response


def signs(shape: Shape, rng: Generator) -> np.ndarray:
    return rng.integers(2, size=shape, dtype=np.int8) * 2.0 - 1


def values(shape: Shape, fill: Fill, rng: Generator) -> np.ndarray:
    return rng.standard_normal(shape) if fill is Fill.REAL else signs(shape, rng)


def thin(tensor: np.ndarray, density: float, rng: Generator, ends: Shape) -> None:
    """Zero elements at random, but spare the corners, `ends` deep, where kernels lose terms."""
    if density < 1:
        kept = rng.random(tensor.shape, dtype=np.float32) < density
        indices = (np.arange(size) for size in tensor.shape)
        corners = (i[(i < end) | (i >= len(i) - end)] for i, end in zip(indices, ends, strict=True))
        kept[np.ix_(*corners)] = True
        tensor[~kept] = 0


def untied_magnitudes(case: Pool, rng: Generator) -> np.ndarray:
    """Positive values of the case's type, all different within any one window."""
    taps = math.prod(case.kernel)
    levels = max(1, min(16, 1024 // taps))
    tile = rng.permutation(taps).reshape(case.kernel)
    tiled = tile[np.ix_(*map(np.mod, map(np.arange, case.size), case.kernel))]
    rank = tiled + taps * rng.integers(levels, size=case.input_shapes["x"])

    # Positive floats are ordered like their bit patterns, so different ranks stay different.
    storage = case.precision.storage
    one, sixteen = storage.to_bits(storage.rounded(np.array([1, 16]))).tolist()
    step = max(1, 2 * (sixteen - one) // (taps * levels) - 1)
    patterns = one + (rank - taps * levels // 2) * step
    return storage.from_bits(patterns).astype(np.float64)
