"""One call of a wrapped kernel, which can be read, made again, and cut to a part of its batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from types import EllipsisType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...cases import Tensors
from ...cases.placements import Placement, Placements, is_packed
from .kernels import Kernel, Named, Reading, present

ALIGNMENT = 32  # PyTorch tells cuDNN of no coarser one


@dataclass
class Call:
    kernel: Kernel
    launch: Callable[..., Any]  # the kernel as it was
    schema: Any
    arguments: dict[str, Any]

    @cached_property
    def reading(self) -> Reading | None:
        defaults = {own.name: own.default_value for own in self.schema.arguments}
        return self.kernel.read(SimpleNamespace(**defaults | self.arguments))

    @property
    def read(self) -> Reading:
        """Of a call that is known to be watched."""
        assert self.reading
        return self.reading

    @property
    def may_be_repeated(self) -> bool:
        return self.kernel.may_be_repeated and not self.read.is_random

    def results(self, outputs: tuple[Any, ...]) -> Named:
        return present(**self.read.results(outputs)) | self.read.left_behind(self.again)

    def again(self, **others: Any) -> tuple[Any, ...]:
        given = self.arguments
        copies = {n: given[n].clone() for n in self.kernel.written if given.get(n) is not None}
        by_place = (own.name for own in self.schema.arguments if not own.kwarg_only)
        named = given | copies | others
        first = [named.pop(name) for name in by_place if name in given]
        return as_tuple(self.launch(*first, **named))

    def on_other_tensors(self) -> Callable[[list[Tensor]], "Call"]:
        """It keeps none of this call's. The others come in the order of the arguments."""
        blank = {
            name: swapped(value, Tensor, repeat(...)) for name, value in self.arguments.items()
        }
        unfilled = partial(Call, self.kernel, self.launch, self.schema)

        def filled(tensors: list[Tensor]) -> Call:
            each = iter(tensors)
            return unfilled({name: swapped(own, EllipsisType, each) for name, own in blank.items()})

        return filled

    def halves(self) -> Iterator["Call"]:
        batched = {n: t for n, t in self.arguments.items() if n in self.kernel.per_sample}
        count = self.read.case.value_of("n")
        whole = {
            n: t for n, t in batched.items() if t is not None and t.ndim > 2 and len(t) == count
        }
        for half in (slice(count // 2), slice(count // 2, None)) if whole and count > 1 else ():
            cut = {name: tensor[half] for name, tensor in whole.items()}
            yield Call(self.kernel, self.launch, self.schema, self.arguments | cut)

    @property
    def views(self) -> Placements:
        """Of the inputs that do not lie as the case says."""
        case, views = self.read.case, {}
        for name, tensor in self.read.inputs.items():
            is_wide = tensor.itemsize > case.storage(name).itemsize
            offset = tensor.data_ptr() % ALIGNMENT // tensor.itemsize
            placement = Placement(tensor.stride(), offset, is_wide)
            if tensor.ndim > 2 and not is_packed(case, name, placement):
                views[name] = placement
        return views

    def values(self) -> Tensors:
        """All that the case has, on the host."""
        case, inputs = self.read.case, self.read.inputs
        return {
            name: on_host(inputs[name], case.storage(name).carrier)
            if name in inputs
            else np.zeros(shape, case.storage(name).carrier)
            for name, shape in case.shapes.items()
        }


def swapped(value: Any, kind: type, others: Iterator[Any]) -> Any:
    if isinstance(value, list):
        return [swapped(one, kind, others) for one in value]
    return next(others) if isinstance(value, kind) else value


def on_host(tensor: Tensor, dtype: Any) -> np.ndarray:
    return tensor.detach().cpu().to(getattr(torch, np.dtype(dtype).name)).contiguous().numpy()


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def tensors_among(values: Any) -> list[Tensor]:
    """A kernel's arguments and results may hold lists of them."""
    flat = [one for value in values for one in (value if type(value) is list else (value,))]
    return [one for one in flat if isinstance(one, Tensor)]
