"""A tensor too large for a copy on the host. CuPy's kernels fill it and survey it."""

from collections.abc import Sequence

import cupy
import numpy as np

from ...cases import Float, SpatialCase, fold_of
from ...cases.sampling import shape_of
from ..direct import Memory
from ..huge import Arrays
from ..layouts import to_layout
from .tensors import Tensor, form_of


class HugeTensor(Tensor):
    """Only its guard bands are inspected. `role` names the tensor that it is shaped like."""

    def __init__(
        self,
        case: SpatialCase,
        role: str,
        sides: Sequence[tuple[int, int]],
        dtype: Float | None,
        memory: Memory,
        output: str | None = None,
    ) -> None:
        self.case, self.role, self.sides = case, role, sides
        sizes = zip(shape_of(fold_of(case).axes[role]), sides, strict=True)
        shape = tuple(size + sum(pad) for size, pad in sizes)
        form, poison = form_of(case, role, shape, memory, dtype), memory.poison
        inside = poison.outputs if output else poison.beside
        super().__init__(output or role, shape, form, memory, inside)
        # CuPy has no bf16. Read as fp16, its bits keep their order and their NaN.
        self.held_as = np.dtype("f2") if form.dtype.spare_bits else form.dtype.carrier

    def blank(self, name: str, memory: Memory) -> "HugeTensor":
        return HugeTensor(self.case, self.role, self.sides, self.form.dtype, memory, name)

    @property
    def whole(self) -> cupy.ndarray:
        strides = [stride * self.held_as.itemsize for stride in self.form.strides]
        array = cupy.ndarray(self.form.shape, self.held_as, self.pointer + self.begin, strides)
        return array[:, :, 0] if len(self.shape) == 3 else array

    @property
    def unpadded(self) -> cupy.ndarray:
        """With its axes in the order of its memory."""
        array = self.whole[tuple(slice(before, -after or None) for before, after in self.sides)]
        return cupy.moveaxis(array, 1, -1) if self.form.channels_last else array

    def on_device(self, array: np.ndarray) -> cupy.ndarray:
        return cupy.asarray(self.form.dtype.to_bits(array).view(self.held_as))

    def on_host(self, array: cupy.ndarray) -> np.ndarray:
        return self.form.dtype.from_bits(cupy.asnumpy(array).view(f"u{self.held_as.itemsize}"))

    def upload(self, array: np.ndarray, padding: float = 0) -> None:
        self.whole[...] = self.on_device(np.array([padding], array.dtype))
        small = self.on_device(to_layout(array, self.form.channels_last))
        self.unpadded[...] = Arrays(cupy).grown(self.case, self.role, array, small)

    def download(self) -> np.ndarray:
        return Arrays(cupy).survey(self.case, self.role, self.unpadded, self.on_host)
