"""Finding the earlier case that makes a later one fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
CONFIRMATIONS = 4


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Search:
    outcome: str
    culprit: str | None = None


def find_culprit(
    history: Sequence[T], fails_after: Callable[[Sequence[T]], bool], name: Callable[[T], str]
) -> Search:
    """`fails_after` replays some of the history in a fresh worker, and then the failing case."""
    suspects = history
    try:
        # Most often it is the case just before, and that is the cheapest to try.
        if fails_after(history[-1:]):
            suspects = history[-1:]
        elif len(history) == 1 or not fails_after(history):
            return Search(f"replaying the {len(history)} earlier cases did not bring it back")
        while len(suspects) > 1:
            middle = len(suspects) // 2
            half = next(filter(fails_after, (suspects[middle:], suspects[:middle])), None)
            if half is None:
                return Search(f"it takes more than one of {listed(suspects, name)}")
            suspects = half

        # A failure that comes by chance could have led the search anywhere.
        if all(fails_after(suspects) and not fails_after([]) for _ in range(CONFIRMATIONS)):
            return Search("it fails after the culprit, and passes alone", name(suspects[0]))
        return Search("it comes and goes, whatever ran before it")
    except OutOfTime:
        return Search(f"the search ran out of time; the suspects are {listed(suspects, name)}")


def listed(suspects: Sequence[T], name: Callable[[T], str]) -> str:
    if len(suspects) <= 4:
        return ", ".join(map(name, suspects))
    return f"the {len(suspects)} cases from {name(suspects[0])} to {name(suspects[-1])}"
