"""Growing huge inputs on the device, and shrinking huge results there, in any framework.

Tensors here have their axes in the order of their memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cases.base import Case
from ..cases.folding import Axes, fold_of, folded_shape
from ..cases.sampling import Once, placed_once, sampled, shape_of, strides_of
from .common import from_layout, to_layout


def assigned(zeros: Any, offsets: np.ndarray, values: Any) -> Any:
    zeros[offsets] = values
    return zeros


@dataclass(frozen=True)
class Arrays:
    """A framework's arrays. `xp` has NumPy's names for the few functions that are needed."""

    xp: Any
    scatter: Callable[[Any, np.ndarray, Any], Any] = assigned
    gather: Callable[[Any, np.ndarray], Any] = lambda flat, offsets: flat[offsets]
    compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function

    def grown(self, case: Case, name: str, given: np.ndarray, uploaded: Any) -> Any:
        """The whole input, from the folded one as it was given and as it lies on the device."""
        axes, channels_last = fold_of(case).axes[name], fold_of(case).case.channels_last
        in_memory = in_memory_order(axes, channels_last)
        if not isinstance(given, Once):
            return self.compiled(repeated)(self.xp, in_memory, uploaded)
        offsets = placed_once(axes, case.storage(name).itemsize, channels_last)
        values = self.xp.reshape(uploaded, (-1,))
        zeros = self.xp.zeros_like(self.xp.broadcast_to(values[:1], (math.prod(shape_of(axes)),)))
        flat = self.scatter(zeros, to_layout(offsets, channels_last).ravel(), values)
        return self.xp.reshape(flat, shape_of(in_memory))

    def survey(
        self, case: Case, name: str, tensor: Any, download: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        """The fields of a `Survey`, one after another."""
        axes, channels_last = fold_of(case).axes[name], fold_of(case).case.channels_last
        in_memory = in_memory_order(axes, channels_last)
        if tuple(tensor.shape) != shape_of(in_memory):
            raise ValueError(f"{name} has the shape {tensor.shape}, not {shape_of(in_memory)}")
        ends = self.compiled(extremes)(self.xp, in_memory, tensor)
        lowest, highest = (from_layout(download(end), channels_last) for end in ends)
        index = sampled(axes, case.storage(name).itemsize, lowest, highest)
        offsets = strides_of(axes, channels_last) @ index
        samples = download(self.gather(self.xp.reshape(tensor, (-1,)), offsets))
        return np.concatenate([lowest.ravel(), highest.ravel(), samples])


def in_memory_order(axes: Axes, channels_last: bool) -> Axes:
    return (axes[0], *axes[2:], axes[1]) if channels_last else axes


def repeated(xp: Any, axes: Axes, tensor: Any) -> Any:
    for number, axis in reversed([*enumerate(axes)]):
        if axis.repeats > 1:
            head, period, tail = parts(xp, tensor, axes, number, 1)
            body = xp.broadcast_to(period, (len(period), axis.repeats, period.shape[2]))
            tensor = xp.concatenate([head, xp.reshape(body, (len(period), -1)), tail], 1)
    return xp.reshape(tensor, shape_of(axes))


def extremes(xp: Any, axes: Axes, tensor: Any) -> list[Any]:
    """Of the repeats of each folded element. A NaN wins both."""
    ends = []
    for extreme in (xp.amin, xp.amax):
        end = tensor
        for number, axis in enumerate(axes):
            if axis.repeats > 1:
                head, body, tail = parts(xp, end, axes, number, axis.repeats)
                end = xp.concatenate([head, extreme(body, 1), tail], 1)
        ends.append(xp.reshape(end, folded_shape(axes)))
    return ends


def parts(xp: Any, tensor: Any, axes: Axes, number: int, repeats: int) -> tuple[Any, Any, Any]:
    """The head, the repeats and the tail of one axis. Only the axes before it are folded."""
    axis = axes[number]
    rows, inner = math.prod(folded_shape(axes[:number])), math.prod(shape_of(axes[number + 1 :]))
    flat = xp.reshape(tensor, (rows, -1))
    begin, end = axis.head * inner, (axis.head + repeats * axis.period) * inner
    return flat[:, :begin], xp.reshape(flat[:, begin:end], (rows, repeats, -1)), flat[:, end:]
