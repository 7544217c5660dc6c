"""The places in a huge tensor that are looked at one by one. An index has a row per axis."""

import math
from typing import NamedTuple

import numpy as np

from .base import Shape
from .folding import Axes, folded_shape
from .strides import strides_for

WRAP_BYTES = 2**31  # every multiple of 2^31 elements is one of this too
NEAR, RANDOM_PLACES, MOST_REPEATS = 32, 4096, 2**20


class Once(np.ndarray):
    """Marks an input whose elements each stand in just one of their repeats, among zeros."""


class Survey(NamedTuple):
    """What comes back of a huge result, as one flat array."""

    lowest: np.ndarray  # of the repeats of each folded element
    highest: np.ndarray
    samples: np.ndarray


def unpacked(survey: np.ndarray, axes: Axes) -> Survey:
    shape = folded_shape(axes)
    lowest, highest, samples = np.split(survey, [math.prod(shape), 2 * math.prod(shape)])
    return Survey(lowest.reshape(shape), highest.reshape(shape), samples)


def shape_of(axes: Axes) -> Shape:
    return tuple(axis.size for axis in axes)


def strides_of(axes: Axes, channels_last: bool) -> np.ndarray:
    return np.array(strides_for(shape_of(axes), channels_last))


def fold_index(axes: Axes, index: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(axis.fold(row) for axis, row in zip(axes, index, strict=True))


def crossings(axes: Axes, itemsize: int, near: int) -> np.ndarray:
    """Both sides of each offset at which 32 bits overflow, and the far end, in either layout."""
    size, step = math.prod(shape_of(axes)), WRAP_BYTES // itemsize
    edges = np.append(np.arange(step, size, step), size)
    offsets = (edges[:, None] + np.arange(-near, near)).ravel()
    offsets = offsets[(offsets >= 0) & (offsets < size)]
    sizes = np.array(shape_of(axes))[:, None]
    return np.hstack([offsets // strides_of(axes, last)[:, None] % sizes for last in (False, True)])


def grid(rows: list[np.ndarray]) -> np.ndarray:
    return np.reshape(np.meshgrid(*rows, indexing="ij"), (len(rows), -1))


def sampled(axes: Axes, itemsize: int, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """The borders, the crossings, random places, and the repeats of what varies most."""
    sizes = shape_of(axes)
    borders = grid([np.unique(np.clip([0, 1, n // 2, n - 2, n - 1], 0, n - 1)) for n in sizes])
    # RandomState is the one generator that gives the same numbers in every release of NumPy.
    anywhere = np.random.RandomState(0).randint(sizes, size=(RANDOM_PLACES, len(sizes))).T
    with np.errstate(invalid="ignore", over="ignore"):
        varied = np.unravel_index((highest.astype(np.float64) - lowest).argmax(), lowest.shape)
    turns = [range(axis.counts[i]) for axis, i in zip(axes, varied, strict=True)]
    while math.prod(map(len, turns)) > MOST_REPEATS:
        longest = turns.index(max(turns, key=len))
        turns[longest] = turns[longest][::-2]
    repeats = [axis.unfold(i, np.array(t)) for axis, i, t in zip(axes, varied, turns, strict=True)]
    return np.hstack([borders, crossings(axes, itemsize, NEAR), anywhere, grid(repeats)])


def placed_once(axes: Axes, itemsize: int, channels_last: bool) -> np.ndarray:
    """For each folded element, the offset of one repeat: at a crossing, or else at random."""
    shape, strides = folded_shape(axes), strides_of(axes, channels_last)
    rng = np.random.default_rng(0)
    offsets = np.zeros(shape, np.int64)
    for axis, index, stride in zip(axes, np.indices(shape, sparse=True), strides, strict=True):
        offsets += stride * axis.unfold(index, rng.integers(2**62, size=shape) % axis.counts[index])
    chosen = crossings(axes, itemsize, near=1)
    offsets[fold_index(axes, chosen)] = strides @ chosen
    return offsets
