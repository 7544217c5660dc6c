"""The candidate's defects: whether each is new, and whether default settings meet it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...records import Key
from ...records.reach import Reach
from ...summary.text import tests

MOST_DEFECTS = 50
WHERE = {
    Reach.DEFAULT: "met by default",
    Reach.REQUEST: "met only in a direct call or on request",
    Reach.SWEEP: "reached only by a sweep",
}
AGES = {True: "New", False: "On both sides", None: "Not compared"}


@dataclass
class Defect:
    name: str  # a known issue's id, or else a cause
    is_new: bool | None  # None where no baseline can tell
    remedy: str | None
    reach: Reach = Reach.SWEEP
    frameworks: set[str] = field(default_factory=set)  # that meet it by default
    tests: set[Key] = field(default_factory=set)

    def add(self, key: Key, reach: Reach, frameworks: list[str]) -> None:
        self.reach = min(self.reach, reach, key=[*Reach].index)
        self.frameworks.update(frameworks)
        self.tests.add(key)

    @property
    def order(self) -> tuple[int, int, int, str]:
        return [*AGES].index(self.is_new), [*Reach].index(self.reach), -len(self.tests), self.name

    @property
    def group(self) -> str:
        return f"{AGES[self.is_new]}, and {WHERE[self.reach]}"

    @property
    def words(self) -> str:
        where = ", ".join([*sorted(self.frameworks), tests(len(self.tests))])
        return f"{self.name} ({where})" + f". Remedy: {self.remedy}" * bool(self.remedy)


def grouped(defects: list[Defect]) -> Iterator[tuple[str, list[str]]]:
    for group in dict.fromkeys(defect.group for defect in defects):
        lines = [defect.words for defect in defects if defect.group == group]
        more = len(lines) - MOST_DEFECTS
        yield group, lines[:MOST_DEFECTS] + [f"and {more:,} more"] * (more > 0)


def in_a_sentence(defects: list[Defect]) -> str:
    def counted(is_new: bool | None) -> str:
        own = [defect for defect in defects if defect.is_new == is_new]
        by_default = sum(defect.reach is Reach.DEFAULT for defect in own)
        return f"{len(own):,}, of which default settings meet {by_default:,}" if own else "none"

    compared = f"New defects: {counted(True)}. On both sides: {counted(False)}."
    if None not in (ages := {defect.is_new for defect in defects}):
        return compared
    return f"{compared} " * (len(ages) > 1) + f"Defects not compared: {counted(None)}."
