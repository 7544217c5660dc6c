"""How the lists of an op make up its tiers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cudnn_conformance.cases import Case
from cudnn_conformance.cases.base import LAYOUTS
from cudnn_conformance.cases.combinations import Row, all_pairs, every_combination
from cudnn_conformance.cases.precision import FLOAT_TYPES
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.lists import read_case_file

NIGHTLY_ROUNDS = 9
Grid = Callable[..., Iterable[Row]]


@cache
def listed() -> list[Case]:
    files = sorted(Path(__file__).parents[1].glob("lists/**/*.txt"))
    return [case for file in files for case in read_case_file(file)]


@dataclass(frozen=True)
class Tiers:
    # Ids with their type and layout, chosen by hand.
    smoke: str
    # Makes a case from a type, a layout and one value of each factor.
    build: Callable[..., Case]
    factors: Mapping[str, Sequence[Any]]
    # Ids of real networks' layers, without type and layout.
    layers: str
    # MatConvNet's grids in fp32, given the way to walk one that is huge.
    vl_testnn: Callable[[Grid], Iterable[Case]] = lambda huge: ()
    # The types in which the standard tier runs those; the nightly tier runs fp32 and fp64.
    vl_testnn_types: Sequence[str] = ("fp32", "fp64")
    # How many different all-pairs sets the standard tier has.
    rounds: int = 2
    layouts: Sequence[str] = LAYOUTS
    types: Sequence[str] = FLOAT_TYPES

    def __call__(self, tier: str) -> Iterator[Case]:
        smoke = [*map(parse_case, self.smoke.split())]
        yield from smoke
        if tier != "smoke":
            yield from self.grids(all_pairs, self.vl_testnn_types)
            for round_number in range(self.rounds):
                yield from self.pairs(round_number)
            yield from self.real_layers(all_formats=False)
        if tier == "nightly":
            yield from self.grids(every_combination, ("fp32", "fp64"))
            for round_number in range(self.rounds, NIGHTLY_ROUNDS):
                yield from self.pairs(round_number)
            yield from self.real_layers(all_formats=True)
            yield from (case for case in listed() if case.op == smoke[0].op)

    @property
    def formats(self) -> list[Row]:
        layouts = {"layout": self.layouts} if self.layouts else {}
        return list(every_combination(dtype=self.types, **layouts))

    def grids(self, huge: Grid, types: Sequence[str]) -> Iterator[Case]:
        return (replace(case, dtype=dtype) for dtype in types for case in self.vl_testnn(huge))

    def pairs(self, round_number: int) -> Iterator[Case]:
        """All pairs of the factors within each type and layout, since those choose the engines."""
        for form in self.formats:
            for row in all_pairs(f"{round_number} {' '.join(form.values())}", **self.factors):
                yield self.build(**form, **row)

    def real_layers(self, all_formats: bool) -> Iterator[Case]:
        """Each layer in every type and layout, or in three that networks use, by turns."""
        used = [form for form in self.formats if form["dtype"] != "fp64"]
        for index, layer in enumerate(self.layers.split()):
            turns = [used[(index + 3 * turn) % len(used)] for turn in range(3)]
            for form in self.formats if all_formats else turns:
                yield parse_case("-".join([layer, *form.values()]))


@dataclass(frozen=True)
class Short:
    """A list for a suite that runs each case in many ways."""

    # Ids without type and layout. The smoke tier takes so many of the first.
    shapes: str
    smoke: int

    def __call__(self, tier: str) -> Iterator[Case]:
        """Each shape in one format, in two by turns, or in all."""
        shapes = self.shapes.split()
        for index, shape in enumerate(shapes[: self.smoke] if tier == "smoke" else shapes):
            usual = [
                ("fp16-nhwc", "fp32-nchw"),
                ("bf16-nhwc", "fp16-nchw"),
                ("tf32-nhwc", "bf16-nchw"),
            ]
            every = [f"{dtype}-{layout}" for dtype in FLOAT_TYPES for layout in LAYOUTS]
            formats = {"smoke": usual[0][:1], "standard": usual[index % 3], "nightly": every}[tier]
            yield from (parse_case(f"{shape}-{form}") for form in formats)
