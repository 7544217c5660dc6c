"""The order of a run's tests, and which of them this process will get next."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pytest

from ..checks import Check
from ..ops import effort
from .planning import test_of

Test = tuple[Check, str]
SLOW_SHARE = 0.6  # of a run, over which its slow cases are spread


class Schedule:
    def __init__(self, session: pytest.Session, is_done: Callable[[Check, str], object]) -> None:
        tests = map(test_of, session.items)
        self.tests = [None if test and is_done(*test) else test for test in tests]
        self.places = {item: index for index, item in enumerate(session.items)}
        plugins = session.config.pluginmanager.get_plugins()
        self.xdist: Any = next((p for p in plugins if type(p).__name__ == "WorkerInteractor"), None)

    def from_here(self, item: pytest.Item) -> Iterator[Test]:
        """This item's test, and those that follow it."""
        place = self.places[item]
        places: Sequence[object] = range(place, len(self.tests))
        if self.xdist:
            with self.xdist.torun.lock() as queue:
                places = [place, self.xdist.nextitem_index, *queue]
        return (test for i in places if isinstance(i, int) and (test := self.tests[i]))


def slow_ones_spread(items: Sequence[pytest.Item]) -> list[pytest.Item]:
    """The largest first. xdist deals out neighbours together, so quick ones go between them."""
    quick: list[list[pytest.Item]] = []
    slow: list[list[pytest.Item]] = []
    for _, group in groupby(items, lambda item: (test := test_of(item)) and test[0].name):
        own = list(group)
        is_slow = any(test[0].is_slow for test in map(test_of, own) if test)
        (slow if is_slow else quick).append(own)
    slow.sort(key=lambda own: -max(effort(t[0].case).whole for t in map(test_of, own) if t))
    placed = [(i / len(quick), own) for i, own in enumerate(quick)]
    placed += [(SLOW_SHARE * (i + 0.5) / len(slow), own) for i, own in enumerate(slow)]
    return [item for _, own in sorted(placed, key=lambda pair: pair[0]) for item in own]
