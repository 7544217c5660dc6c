"""What the cases of all ops share: an id, tensors and passes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .precision import FLOAT_TYPES, PRECISIONS, Float, Precision

Shape = tuple[int, ...]
Padding = tuple[tuple[int, int], ...]
Tensors = dict[str, np.ndarray]

LAYOUTS = ("nchw", "nhwc")
MAX_ELEMENTS = 2**36
MAX_HOST_ELEMENTS = 2**28  # in what the reference works on
MAX_STEP = 2**31 - 1  # of a stride or a dilation, which cuDNN takes as an int
PER_AXIS_DEFAULTS = {"stride": 1, "pad": (0, 0), "outpad": 0, "dilation": 1}
PER_ELEMENT = 1024  # the products that the reference spends on one, at least


class CaseError(ValueError):
    """A case, id or case file that cannot be run; the message is one line."""


@dataclass(frozen=True, kw_only=True)
class Case(ABC):
    op: ClassVar[str]
    modes: ClassVar[tuple[str, ...]] = ()
    words: ClassVar[tuple[str, ...]]  # the fields, in the order of the canonical id
    examples: ClassVar[dict[str, str]] = {}  # for errors, where that of a word's type would mislead
    types: ClassVar[tuple[str, ...]] = FLOAT_TYPES
    layouts: ClassVar[tuple[str, ...]] = LAYOUTS
    derived: ClassVar[tuple[str, ...]] = ()  # the properties that a known issue may name
    optional_results: ClassVar[tuple[str, ...]] = ()  # judged if a backend has them
    convolves: ClassVar[bool] = False
    most_elements: ClassVar[int] = MAX_HOST_ELEMENTS

    dtype: str

    def __post_init__(self) -> None:
        if self.dtype not in self.types:
            raise CaseError(f"{self.op} has no '{self.dtype}'; it takes {', '.join(self.types)}")
        for field in self.words:
            value = getattr(self, field)
            if has_zero(value) and self.least(field):
                raise CaseError(f"'{word(field, value)}' must be above zero")
            if field in ("stride", "dilation") and max(value) > MAX_STEP:
                raise CaseError(f"'{word(field, value)}' is past the limit of {MAX_STEP:,}")
        self.validate()
        for what, elements in self.sizes.items():
            check_size(what, elements, self.most_elements)

    def __str__(self) -> str:
        return self.id

    @cached_property
    def id(self) -> str:
        stated = (field for field in self.words if not self.is_default(field))
        return "-".join([self.op, *(word(field, getattr(self, field)) for field in stated)])

    def is_default(self, field: str) -> bool:
        value = getattr(self, field)
        if field in PER_AXIS_DEFAULTS:
            return set(value) == {PER_AXIS_DEFAULTS[field]}
        return value == self.__dataclass_fields__[field].default

    def value_of(self, name: str) -> Any:
        """Of a word of the id, or a derived one. None for another op's."""
        return getattr(self, "size" if name == "in" else name, None)

    @classmethod
    def required_fields(cls) -> list[str]:
        required = {field.name for field in fields(cls) if field.default is MISSING}
        return [field for field in cls.words if field in required]

    @classmethod
    def choices(cls) -> dict[str, tuple[str, ...]]:
        """The fields that are one of a few words."""
        every = {"mode": cls.modes, "dtype": cls.types, "layout": cls.layouts}
        return {field: options for field, options in every.items() if field in cls.words}

    @classmethod
    def least(cls, field: str) -> int:
        default = PER_AXIS_DEFAULTS.get(field, cls.__dataclass_fields__[field].default)
        return int(default not in (0, (0, 0)))

    @property
    def products(self) -> int:
        """About how many the reference takes over the case as it stands."""
        return PER_ELEMENT * max(self.sizes.values())

    @cached_property
    def own(self) -> Tensors:
        """What a program's call had in place of the lengths and labels that follow from the id."""
        return {}

    def with_own(self, integers: Tensors) -> Self:
        case = replace(self)
        vars(case)["own"] = integers
        case.check_own()
        return case

    def check_own(self) -> None:
        if self.own:
            raise CaseError(f"{self.op} takes no lengths and no labels")

    def simpler_together(self) -> Iterator[dict[str, Any]]:
        """For `shrink`: changes that are valid only in several fields at once."""
        return iter(())

    @property
    def shapes(self) -> dict[str, Shape]:
        """Of all that a backend is given."""
        return self.input_shapes | self.upstream_shapes

    @property
    def elements(self) -> dict[str, int]:
        """Of all that a backend is given, and of any result that is not shaped like those."""
        return {name: math.prod(shape) for name, shape in self.shapes.items()}

    @property
    def sizes(self) -> dict[str, int]:
        """The elements of all that has a limit."""
        return {f"the tensor {name}": count for name, count in self.elements.items()}

    @property
    def largest_tensor(self) -> int:
        return max(self.elements.values())

    @property
    def least_bytes(self) -> int:
        """Of its inputs and results."""
        given = sum(count * self.storage(name).itemsize for name, count in self.elements.items())
        return 2 * given if self.gradient_passes else given

    @property
    def is_slow_on_some_engines(self) -> bool:
        """Whatever its size, so that trying them all takes minutes."""
        return False

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @property
    def channels_last(self) -> bool:
        return False

    def memory_order(self, tensor: str, axes: int) -> Shape:
        """The axes of an input or a result, from the outermost to the innermost."""
        return (0, *range(2, axes), 1) if self.channels_last and axes > 2 else tuple(range(axes))

    def storage(self, tensor: str) -> Float:
        """The type in which an input or a result is held."""
        return self.precision.storage

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        """The backward passes in order, each with the inputs whose gradients it computes."""
        return {"bwd": tuple(self.input_shapes)}

    @property
    def passes(self) -> tuple[str, ...]:
        return ("fwd", *self.gradient_passes)

    def passes_of(self, operation: str | None) -> tuple[str, ...]:
        """The passes that an engine for this operation of cuDNN's does."""
        return self.passes

    @property
    def main_passes(self) -> tuple[str, ...]:
        """The passes that cuDNN has to do for the case to count as covered."""
        return self.passes

    @property
    @abstractmethod
    def input_shapes(self) -> dict[str, Shape]: ...

    @property
    @abstractmethod
    def upstream_shapes(self) -> dict[str, Shape]:
        """The gradient `dy` that arrives at each output `y`."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """What the reference function takes besides tensors."""

    @abstractmethod
    def validate(self) -> None: ...


def word(field: str, value: Any) -> str:
    """One field as an id spells it."""
    match value:
        case str():
            return value
        case bool():
            return field
        case float():
            return field + np.format_float_positional(value, trim="-")
        case tuple():
            return ("in" if field == "size" else field) + "x".join(map(axis_text, value))
    return f"{field}{value}"


def axis_text(value: int | tuple[int, int]) -> str:
    if isinstance(value, int):
        return str(value)
    before, after = value
    return str(before) if before == after else f"{before}+{after}"


def has_zero(value: Any) -> bool:
    return 0 in value if isinstance(value, tuple) else value == 0 and value is not False


def check_size(what: str, elements: int, limit: int = MAX_HOST_ELEMENTS) -> None:
    if elements > limit:
        raise CaseError(f"{what} has {elements:,} elements; the limit is {limit:,}")


def check_integers(own: Tensors, name: str, count: int, least: int, most: Any) -> None:
    values = own.get(name, np.zeros(()))
    is_whole = values.shape == (count,) and values.dtype.kind == "i"
    if not (is_whole and np.all((least <= values) & (values <= most))):
        raise CaseError(f"its {name} do not fit the case")
