"""The words of a CTC loss, its labels, the rules that make one valid, and random ones."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ...cases import Case, CaseError, Dice, Shape
from ...cases.base import PER_ELEMENT, check_integers, check_size
from ...cases.effort import PER_TURN
from ...cases.lengths import ragged_lengths

MAX_STEPS = 2**22  # of all samples together
# By turns, how often a sample repeats each label, and how far its next label lies.
RUNS, JUMPS = (1, MAX_STEPS, 2, 3), (1, 1, 97, 1009)


@dataclass(frozen=True, kw_only=True)
class Ctc(Case):
    op = "ctc"
    types = ("fp32",)
    words = ("n", "t", "c", "labels", "ragged", "empty", "zeroinf", "dtype")
    derived = ("too_short",)

    n: int
    t: int
    c: int
    labels: int
    ragged: bool = False
    empty: bool = False
    zeroinf: bool = False

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        if self.own:
            return tuple(self.own["lengths"].tolist())
        return ragged_lengths(self.n, self.t) if self.ragged else (self.t,) * self.n

    def check_own(self) -> None:
        if self.own:
            check_integers(self.own, "lengths", self.n, 1, self.t)
            check_integers(self.own, "counts", self.n, 0, np.minimum(self.lengths, self.labels))
            check_integers(self.own, "labels", sum(self.label_counts), 1, self.c - 1)

    @cached_property
    def label_counts(self) -> tuple[int, ...]:
        """Two samples have the most, and the others fewer.

        None has more labels than steps, as cuDNN is reported to fault on that.
        """
        if self.own:
            return tuple(self.own["counts"].tolist())
        falling = (self.labels * (self.n - 1 - i) // max(self.n - 2, 1) for i in range(2, self.n))
        counts = [self.labels, self.labels, *(max(count, 1) for count in falling)][: self.n]
        counts[-1] *= not self.empty
        return tuple(map(min, counts, self.lengths))

    @cached_property
    def targets(self) -> tuple[tuple[int, ...], ...]:
        """Each begins with the last class. The second sample has no other."""
        if self.own:
            parts = np.split(self.own["labels"], np.cumsum(self.label_counts)[:-1])
            return tuple(tuple(part.tolist()) for part in parts)
        last = self.c - 1
        return tuple(
            tuple(last - j // RUNS[i % 4] * JUMPS[i % 4] % last for j in range(count))
            for i, count in enumerate(self.label_counts)
        )

    @cached_property
    def too_short(self) -> bool:
        """Whether a sample lacks the steps for its labels, with a blank between equal ones."""
        needed = (len(own) + sum(a == b for a, b in pairwise(own)) for own in self.targets)
        return any(map(int.__gt__, needed, self.lengths))

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return {"x": (self.t, self.n, self.c)}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {"dy": (self.n,)}

    @property
    def main_passes(self) -> tuple[str, ...]:
        """One call gives the loss and its gradient."""
        return ("fwd",)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"targets": self.targets, "lengths": self.lengths, "zero_infinity": self.zeroinf}

    @property
    def products(self) -> int:
        per_step = 4 * PER_TURN + PER_ELEMENT * self.labels
        return max(super().products, per_step * self.t * self.n)

    def validate(self) -> None:
        if self.c < 2:
            raise CaseError(f"'c{self.c}' has only the blank; give at least 'c2'")
        if self.empty and self.n == 1:
            raise CaseError("'empty' leaves the last sample without labels; give at least 'n2'")
        if self.labels > self.t:
            raise CaseError(f"'labels{self.labels}' cannot exceed 't{self.t}'")
        check_size("the set of all samples' steps", self.n * self.t, MAX_STEPS)
        check_size("the table of a sample's steps and labels", self.t * self.labels, 2**24)


def random_ctc(dice: Dice) -> Ctc:
    t = dice.size(257)
    return Ctc(
        n=dice.size(17),
        t=t,
        c=1 + dice.size(dice.pick((33, 33, 129, 5000))),
        labels=dice.size(t if dice.chance(0.2) else (t + 1) // 2),
        ragged=dice.chance(0.3),
        empty=dice.chance(0.05),
        zeroinf=dice.chance(0.3),
        dtype="fp32",
    )
