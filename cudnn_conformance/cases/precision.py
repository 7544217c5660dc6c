"""The types of a case, and how finely each rounds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Float:
    """A format of numbers. NumPy has no bfloat16, so arrays carry its values as float32."""

    name: str
    carrier: np.dtype
    itemsize: int
    unit: float  # the unit roundoff
    smallest: float

    @property
    def spare_bits(self) -> int:
        return 8 * (self.carrier.itemsize - self.itemsize)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.spare_bits:
            mantissa, exponent = np.frexp(values.astype(np.float64))
            values = np.ldexp(np.rint(mantissa / self.unit) * self.unit, exponent)
        return values.astype(self.carrier)

    def to_bits(self, values: np.ndarray) -> np.ndarray:
        bits = values.view(f"u{self.carrier.itemsize}") >> self.spare_bits
        return bits.astype(f"u{self.itemsize}")

    def from_bits(self, bits: np.ndarray) -> np.ndarray:
        wide = bits.astype(f"u{self.carrier.itemsize}")
        if self.spare_bits:
            wide <<= self.spare_bits
        return wide.view(self.carrier)


FLOAT64 = Float("float64", np.dtype("float64"), 8, unit=2**-53, smallest=2**-1074)
FLOAT32 = Float("float32", np.dtype("float32"), 4, unit=2**-24, smallest=2**-149)
FLOAT16 = Float("float16", np.dtype("float16"), 2, unit=2**-11, smallest=2**-24)
BFLOAT16 = Float("bfloat16", np.dtype("float32"), 2, unit=2**-8, smallest=2**-133)
INT8 = Float("int8", np.dtype("int8"), 1, unit=2**-7, smallest=0)  # exact below 1 / unit
BOOLEAN = Float("bool", np.dtype("bool"), 1, unit=0, smallest=0)


@dataclass(frozen=True)
class Precision:
    storage: Float
    accumulator: Float
    allows_tf32: bool = False

    @property
    def is_half(self) -> bool:
        return self.storage.itemsize == 2

    @property
    def product_unit(self) -> float:
        """The unit roundoff of a matrix product's operands."""
        return 2.0**-11 if self.allows_tf32 else self.storage.unit


PRECISIONS = {
    "fp64": Precision(FLOAT64, FLOAT64),
    "fp32": Precision(FLOAT32, FLOAT32),
    "tf32": Precision(FLOAT32, FLOAT32, allows_tf32=True),
    "fp16": Precision(FLOAT16, FLOAT32),
    "bf16": Precision(BFLOAT16, FLOAT32),
    "int8": Precision(INT8, FLOAT32),
}
FLOAT_TYPES = ("fp64", "fp32", "tf32", "fp16", "bf16")
