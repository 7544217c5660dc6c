"""Tensors on the GPU, and the inspection of all that a call was given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...cases.base import Shape, SpatialCase, Tensors
from ...cases.precision import Float
from ...libcudnn.binding import DATA_TYPES, USUAL_ALIGNMENT, Descriptor, TensorLayout
from ..common import Fetch
from ..direct import USUAL_MEMORY, Memory, Trespass
from .buffers import Buffer
from .library import cudnn, two_or_more

ROW_GAP = 8  # elements, so that a row which was aligned for tensor cores still is


@dataclass(frozen=True)
class Form:
    """How a tensor lies in memory. Its shape has channels first."""

    shape: Shape
    dtype: Float
    channels_last: bool = False
    padded: bool = False
    alignment: int | None = None

    @cached_property
    def strides(self) -> Shape:
        axes = list(range(len(self.shape)))
        inner, *outer = reversed([0, *axes[2:], 1] if self.channels_last else axes)
        strides, extent = {inner: 1}, self.shape[inner] + ROW_GAP * self.padded
        for axis in outer:
            strides[axis] = extent
            extent *= self.shape[axis] + self.padded
        return tuple(strides[axis] for axis in axes)

    @cached_property
    def size(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.dtype.itemsize

    @property
    def offset(self) -> int:
        """From an address that suits every engine."""
        return max(self.alignment, self.dtype.itemsize) if self.alignment else 0

    @property
    def layout(self) -> TensorLayout:
        kind = DATA_TYPES[self.dtype.name]
        return TensorLayout(kind, self.shape, self.strides, self.offset or USUAL_ALIGNMENT)


def form_of(case: SpatialCase, name: str, shape: Shape, memory: Memory) -> Form:
    """A vector becomes one value per channel, and a row an image."""
    space = shape[2:] or (1,) * case.rank
    image = (*(shape[:2] if shape[2:] else (1, *shape)), *two_or_more(space, 1))
    padded = memory.padded and name in ("x", "dy")
    return Form(image, case.storage(name), case.channels_last, padded, memory.alignment)


class Tensor(Buffer):
    def __init__(self, name: str, shape: Shape, form: Form, memory: Memory, inside: int) -> None:
        super().__init__(name, form.size, memory.poison, inside, form.offset)
        self.shape, self.form = shape, form
        self.seen: list[str] | None = None  # the offences that the last download showed

    def elements(self, image: np.ndarray) -> np.ndarray:
        width = self.form.dtype.itemsize
        strides = [stride * width for stride in self.form.strides]
        return np.ndarray(self.form.shape, f"u{width}", image, self.begin, strides)

    def upload(self, array: np.ndarray) -> None:
        image = self.poisoned()
        self.elements(image)[...] = self.form.dtype.to_bits(array).reshape(self.form.shape)
        self.keep(image)

    def download(self) -> np.ndarray:
        """From here on it counts as an input."""
        found, self.image = self.read(0, self.total), self.poisoned()
        bits, poison = self.elements(found), self.elements(self.image).flat[0]
        self.elements(self.image)[...] = bits
        self.seen = list(self.changes(found, self.image, "wrote between the rows of"))
        if poison and (unwritten := np.count_nonzero(bits == poison)):
            self.seen.append(
                f"left poison in {unwritten:,} elements of {self.name}, which it must write"
            )
        return self.form.dtype.from_bits(bits).reshape(self.shape)

    def offences(self) -> Iterator[str]:
        seen, self.seen = self.seen, None
        yield from super().offences() if seen is None else seen

    @cached_property
    def descriptor(self) -> Descriptor:
        return self.form.layout.descriptor(cudnn())

    @property
    def described(self) -> tuple[Descriptor, "Tensor"]:
        return self.descriptor, self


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
        forms = (form_of(case, name, inputs[name].shape, self.memory) for name in names)
        return [self.tensor(n, inputs[n], form) for n, form in zip(names, forms, strict=True)]

    def integers(self, name: str, values: Iterable[int]) -> Buffer:
        raw = np.array(values, np.int32).view(np.uint8)
        buffer = self.workspace(raw.size, name)
        image = buffer.poisoned()
        image[buffer.begin : buffer.end] = raw
        buffer.keep(image)
        return buffer

    def output(self, name: str, like: Tensor) -> Tensor:
        tensor = Tensor(name, like.shape, like.form, self.memory, self.memory.poison.outputs)
        self.buffers.append(tensor)
        return tensor

    def workspace(self, size: int, name: str = "the workspace") -> Buffer:
        poison = self.memory.poison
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
            raise Trespass([f"cuDNN {offence}" for offence in offences], results)
        return results
