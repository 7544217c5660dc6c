"""The order of a run's tests, and which of them this process will get next."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pytest

from ..checks import Check
from ..ops import effort
from .planning import test_of

Test = tuple[Check, str]
# The share of a run over which each kind of case is spread. Huge ones take the card in turn, so
# processes that got them at the same time would only wait for each other.
SHARES = {"quick": 1, "slow": 0.6, "huge": 0.85}
HUGE_BYTES = 2**31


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
    kinds: dict[str, list[list[pytest.Item]]] = {kind: [] for kind in SHARES}
    for _, group in groupby(items, lambda item: (test := test_of(item)) and test[0].name):
        kinds[kind_of(own := list(group))].append(own)
    for kind in ("slow", "huge"):
        kinds[kind].sort(key=lambda own: -max(effort(c.case).whole for c in checks_of(own)))
    placed = [
        (SHARES[kind] * (index + 0.5) / len(groups), own)
        for kind, groups in kinds.items()
        for index, own in enumerate(groups)
    ]
    return [item for _, own in sorted(placed, key=lambda pair: pair[0]) for item in own]


def kind_of(items: Sequence[pytest.Item]) -> str:
    slow = [check for check in checks_of(items) if check.is_slow]
    if any(check.case.least_bytes > HUGE_BYTES for check in slow):
        return "huge"
    return "slow" if slow else "quick"


def checks_of(items: Sequence[pytest.Item]) -> list[Check]:
    return [test[0] for test in map(test_of, items) if test]
