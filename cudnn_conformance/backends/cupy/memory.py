"""The buffers of a run, and the inspection of all that a call was given."""

from collections.abc import Callable, Iterable
from functools import partial

import cupy
import numpy as np

from ...cases import Float, Padding, SpatialCase, Tensors, is_repeated
from ..common import KEPT_BYTES, Fetch
from ..direct import USUAL_MEMORY, Memory, NoRoom, Trespass
from ..layouts import has_padding
from .buffers import Buffer
from .huge import HugeTensor
from .tensors import Form, Tensor, form_of


class Arena:
    """Makes the buffers of a run, and inspects them all whenever results are fetched."""

    def __init__(self, memory: Memory = USUAL_MEMORY, buffers: Iterable[Buffer] = ()) -> None:
        self.memory, self.buffers = memory, list(buffers)

    def tensor(self, name: str, array: np.ndarray, form: Form) -> Tensor:
        tensor = Tensor(name, array.shape, form, self.memory, self.memory.poison.beside)
        tensor.upload(array)
        self.buffers.append(tensor)
        return tensor

    def upload(self, case: SpatialCase, inputs: Tensors, *names: str) -> list[Tensor]:
        return [self.input(case, name, inputs[name]) for name in names]

    def input(
        self,
        case: SpatialCase,
        name: str,
        array: np.ndarray,
        dtype: Float | None = None,
        pad: Padding = (),
        padding: float = 0,
    ) -> Tensor:
        sides = [(0, 0)] * (array.ndim - len(pad)) + [*pad]
        if is_repeated(case, name):
            self.buffers.append(huge := HugeTensor(case, name, sides, dtype, self.memory))
            huge.upload(array, padding)
            return huge
        array = np.pad(array, sides, constant_values=padding) if has_padding(pad) else array
        return self.tensor(name, array, form_of(case, name, array.shape, self.memory, dtype))

    def integers(self, name: str, values: Iterable[int]) -> Buffer:
        raw = np.array(values, np.int32).view(np.uint8)
        buffer = self.workspace(raw.size, name)
        image = buffer.poisoned()
        image[buffer.begin : buffer.end] = raw
        buffer.keep(image)
        return buffer

    def output(self, name: str, like: Tensor) -> Tensor:
        tensor = like.blank(name, self.memory)
        self.buffers.append(tensor)
        return tensor

    def spatial_output(self, case: SpatialCase) -> Tensor:
        """For a case without a dy to take after."""
        shape, memory = case.output_shape, self.memory
        form = form_of(case, "y", shape, memory)
        self.buffers.append(
            y := HugeTensor(case, "y", [(0, 0)] * len(shape), None, memory, "y")
            if is_repeated(case, "y")
            else Tensor("y", shape, form, memory, memory.poison.outputs)
        )
        return y

    def workspace(self, size: int, name: str = "the workspace") -> Buffer:
        poison, reserve = self.memory.poison, self.memory.reserve
        if reserve and size > KEPT_BYTES and cupy.cuda.runtime.memGetInfo()[0] < size + reserve:
            raise NoRoom(f"allocating {size:,} bytes would leave other processes too little")
        self.buffers.append(Buffer(name, size, poison, poison.workspace))
        return self.buffers[-1]

    def scratch_bytes(self) -> int:
        """Of its workspaces."""
        return sum(b.size for b in self.buffers if b.image is None and not isinstance(b, Tensor))

    def fetch(self, *tensors: Tensor, then: Callable[[Tensors], Tensors] = dict) -> Fetch:
        return partial(self.inspected, tensors, then)

    def inspected(self, tensors: Iterable[Tensor], then: Callable[[Tensors], Tensors]) -> Tensors:
        results = then({tensor.name: tensor.download() for tensor in tensors})
        if offences := [offence for buffer in self.buffers for offence in buffer.offences()]:
            raise Trespass(offences, results)
        return results
