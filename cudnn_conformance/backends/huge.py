"""Growing huge inputs on the device, and shrinking huge results there, in any framework.

Tensors here have their axes in the order of their memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..cases import Case, fold_of
from ..cases.folding import Axes, folded_shape
from ..cases.sampling import Once, placed_once, sampled, shape_of, strides_of
from .layouts import from_layout, to_layout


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
        axes, channels_last = fold_of(case).axes[name], case.channels_last
        in_memory = in_memory_order(axes, channels_last)
        if not isinstance(given, Once):
            for step in reversed(self.steps(in_memory)):
                uploaded = self.compiled(repeated)(step, uploaded)
            return uploaded
        offsets = placed_once(axes, case.storage(name).itemsize, channels_last)
        values = self.xp.reshape(uploaded, (-1,))
        zeros = self.xp.zeros_like(self.xp.broadcast_to(values[:1], (math.prod(shape_of(axes)),)))
        flat = self.scatter(zeros, to_layout(offsets, channels_last).ravel(), values)
        return self.xp.reshape(flat, shape_of(in_memory))

    def survey(
        self, case: Case, name: str, tensor: Any, download: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        """The fields of a `Survey`, one after another."""
        axes, channels_last = fold_of(case).axes[name], case.channels_last
        in_memory = in_memory_order(axes, channels_last)
        if tuple(tensor.shape) != shape_of(in_memory):
            raise ValueError(f"{name} has the shape {tensor.shape}, not {shape_of(in_memory)}")
        ends = (tensor, tensor)
        for step in self.steps(in_memory):
            ends = self.compiled(extremes)(step, *ends)
        lowest, highest = (from_layout(download(end), channels_last) for end in ends)
        index = sampled(axes, case.storage(name).itemsize, lowest, highest)
        offsets = strides_of(axes, channels_last) @ index
        samples = download(self.gather(self.xp.reshape(tensor, (-1,)), offsets))
        return np.concatenate([lowest.ravel(), highest.ravel(), samples])

    def steps(self, axes: Axes) -> list["Step"]:
        """Each is a simple program of its own, for a framework that compiles."""
        return [Step(self.xp, axes, number) for number, axis in enumerate(axes) if axis.repeats > 1]


class Step(NamedTuple):
    """Folding or unfolding one axis, while those before it are folded and those after it not."""

    xp: Any
    axes: Axes
    number: int

    def parts(self, tensor: Any, repeats: int) -> tuple[Any, Any, Any]:
        """The head, the repeats and the tail, with one row for each index of the axes before."""
        xp, axes, number = self
        rows = math.prod(folded_shape(axes[:number]))
        inner = math.prod(shape_of(axes[number + 1 :]))
        flat, axis = xp.reshape(tensor, (rows, -1)), axes[number]
        begin, end = axis.head * inner, (axis.head + repeats * axis.period) * inner
        return flat[:, :begin], xp.reshape(flat[:, begin:end], (rows, repeats, -1)), flat[:, end:]

    def joined(self, head: Any, body: Any, tail: Any) -> Any:
        xp, axes, number = self
        shape = (*folded_shape(axes[:number]), -1, *shape_of(axes[number + 1 :]))
        return xp.reshape(xp.concatenate([head, body, tail], 1), shape)


def in_memory_order(axes: Axes, channels_last: bool) -> Axes:
    return (axes[0], *axes[2:], axes[1]) if channels_last else axes


def repeated(step: Step, tensor: Any) -> Any:
    head, period, tail = step.parts(tensor, 1)
    rows, _, length = period.shape
    body = step.xp.broadcast_to(period, (rows, step.axes[step.number].repeats, length))
    return step.joined(head, step.xp.reshape(body, (rows, -1)), tail)


def extremes(step: Step, lowest: Any, highest: Any) -> tuple[Any, Any]:
    """Of the repeats of each folded element. A NaN wins both."""

    def folded(extreme: Callable[[Any, int], Any], tensor: Any) -> Any:
        head, body, tail = step.parts(tensor, step.axes[step.number].repeats)
        return step.joined(head, extreme(body, 1), tail)

    return folded(step.xp.amin, lowest), folded(step.xp.amax, highest)
