"""Tensors on the GPU, each with a copy on the host to hold it against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...cases import Float, Shape, SpatialCase
from ...cases.strides import strides_for
from ...libcudnn.binding import DATA_TYPES, USUAL_ALIGNMENT, Descriptor, TensorLayout
from ...numerics import Kind
from ..common import Unsupported
from ..direct import Memory, Offence
from .buffers import GAP_WRITTEN, Buffer
from .library import cudnn, two_or_more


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
        return strides_for(self.shape, self.channels_last, self.padded)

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


def form_of(
    case: SpatialCase, name: str, shape: Shape, memory: Memory, dtype: Float | None = None
) -> Form:
    """A vector becomes one value per channel, and a row an image."""
    space = shape[2:] or (1,) * case.rank
    image = (*(shape[:2] if shape[2:] else (1, *shape)), *two_or_more(space, 1))
    padded = memory.padded and name in ("x", *case.like_y)
    return Form(image, dtype or case.storage(name), case.channels_last, padded, memory.alignment)


class Tensor(Buffer):
    def __init__(self, name: str, shape: Shape, form: Form, memory: Memory, inside: int) -> None:
        super().__init__(name, form.size, memory.poison, inside, form.offset)
        self.shape, self.form = shape, form
        self.seen: list[Offence] | None = None  # the offences that the last download showed

    def blank(self, name: str, memory: Memory) -> "Tensor":
        return Tensor(name, self.shape, self.form, memory, memory.poison.outputs)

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
        found = self.read(0, self.total)
        bits = self.elements(found)
        poison = int.from_bytes([self.inside] * bits.itemsize)
        if self.form.padded or not self.has_clean_bands(found):
            self.image = self.poisoned()
            self.elements(self.image)[...] = bits
            self.seen = list(self.changes(found, self.image, GAP_WRITTEN))
        else:
            self.image, self.seen = found, []
        # Any byte is an int8 that may be right. One that is left shows as a wrong value.
        if poison and bits.itemsize > 1 and (unwritten := np.count_nonzero(bits == poison)):
            text = (
                f"cuDNN left poison in {unwritten:,} elements of {self.name}, which it must write"
            )
            self.seen.append(Offence(Kind.UNWRITTEN, self.name, text))
        return self.form.dtype.from_bits(bits).reshape(self.shape)

    def has_clean_bands(self, found: np.ndarray) -> bool:
        bands = (found[: self.begin], found[self.end :])
        return all(band.min() == band.max() == self.beside for band in bands)

    def offences(self) -> Iterator[Offence]:
        seen, self.seen = self.seen, None
        yield from super().offences() if seen is None else seen

    @cached_property
    def descriptor(self) -> Descriptor:
        if max(*self.form.shape, *self.form.strides) >= 2**31:
            calls = "cuDNN's calls for a bias, pooling and batch norm"
            raise Unsupported(
                f"{self.name} has a stride of 2^31 or more, which {calls} cannot take"
            )
        return self.form.layout.descriptor(cudnn())

    @property
    def described(self) -> tuple[Descriptor, "Tensor"]:
        return self.descriptor, self
