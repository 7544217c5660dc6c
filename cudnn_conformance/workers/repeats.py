"""Most engines of a sweep give the same bits as the one before, and those need not travel again."""

from dataclasses import replace

import numpy as np

from ..cases import Tensors
from .messages import PassResult


class Repeats:
    def __init__(self) -> None:
        self.sent: dict[tuple[str, int], Tensors] = {}

    def shortened(self, result: PassResult) -> PassResult:
        before = self.sent.get((result.name, result.fill))
        if before and have_same_bits(before, result.tensors):
            return replace(result, tensors={}, is_repeat=True)
        self.sent[result.name, result.fill] = result.tensors
        return result


def have_same_bits(some: Tensors, others: Tensors) -> bool:
    return [*some] == [*others] and all(
        one.dtype == other.dtype and np.array_equal(bits(one), bits(other))
        for one, other in zip(some.values(), others.values(), strict=True)
    )


def bits(tensor: np.ndarray) -> np.ndarray:
    return tensor.view(f"u{tensor.itemsize}")
