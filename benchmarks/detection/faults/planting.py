"""A fault is a function from one launch to the results that it spoils. Its name describes it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cudnn_conformance.cases import Case, Tensors
from cudnn_conformance.cases.precision import BFLOAT16, FLOAT16, Float
from cudnn_conformance.ops.rnn.case import Rnn

HALF_TYPES = ("fp16", "bf16")
TYPES = ("fp32", *HALF_TYPES)


@dataclass(frozen=True)
class Launch:
    kernel: Callable[[Case, Tensors], Tensors]  # the sound one
    case: Any
    inputs: Tensors
    right: Tensors  # what the kernel gives
    earlier: "Launch | None"  # the call before, on the same shapes
    rng: np.random.Generator

    def __getitem__(self, name: str) -> np.ndarray:
        return self.inputs[name].astype(np.float64)

    def given(self, spoils: str = "", case: Case | None = None, **inputs: np.ndarray) -> Tensors:
        """The results named, or all, as the kernel gives them for other inputs or another case."""
        rounded = {name: self.case.storage(name).rounded(t) for name, t in inputs.items()}
        results = self.kernel(case or self.case, self.inputs | rounded)
        return {name: results[name] for name in spoils.split() or results}

    def mistaken(self, spoils: str = "", **fields: Any) -> Tensors:
        return self.given(spoils, replace(self.case, **fields))

    def losing(self, name: str, index: Any, spoils: str = "") -> Tensors:
        return self.given(spoils, None, **{name: overwritten(self[name], index, 0)})

    def cutting(self, names: Iterable[str], bits: int, spoils: str = "") -> Tensors:
        """With those inputs rounded to so many bits of mantissa."""
        return self.given(spoils, None, **{name: cut(self[name], bits) for name in names})

    @property
    def half(self) -> Float:
        return BFLOAT16 if self.case.dtype == "bf16" else FLOAT16

    def half_sum(self, terms: Iterable[np.ndarray]) -> np.ndarray:
        total = np.zeros(())
        for term in terms:
            total = self.half.rounded(np.asarray(total + term)).astype(np.float64)
        return total


@dataclass(frozen=True)
class Fault:
    spoil: Callable[[Launch], Tensors]
    ops: tuple[str, ...]
    when: Callable[[Any], Any]  # the cases that it can touch
    types: tuple[str, ...]
    attempts: int

    @property
    def name(self) -> str:
        return self.spoil.__name__.replace("_", " ")

    def touches(self, case: Case) -> bool:
        return kind_of(case) in self.ops and case.dtype in self.types and bool(self.when(case))


FAULTS: list[Fault] = []


def kind_of(case: Case) -> str:
    """Its op, but for two kinds that have other results, and so faults of their own."""
    if isinstance(case, Rnn) and case.dropout:
        return "rnn-dropout"
    return case.op if case.gradient_passes else "conv-fused"


def fault(
    ops: str,
    when: Callable[[Any], Any] = lambda case: True,
    types: tuple[str, ...] = TYPES,
    attempts: int = 1,
) -> Callable[[Callable[[Launch], Tensors]], None]:
    return lambda spoil: FAULTS.append(Fault(spoil, tuple(ops.split()), when, types, attempts))


def overwritten(tensor: np.ndarray, index: Any, values: Any) -> np.ndarray:
    tensor = tensor.copy()
    tensor[index] = values
    return tensor


def cut(tensor: np.ndarray, bits: int) -> np.ndarray:
    mantissa, exponent = np.frexp(tensor)
    return np.ldexp(np.rint(np.ldexp(mantissa, bits)), exponent - bits)


TF32_BITS, FP16_BITS, BF16_BITS = 11, 11, 8
