"""A test that needs the card to itself waits for the end, when that holds nobody up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ..workers.card import Card, Postponed
from .schedule import Schedule

POSTPONED = pytest.StashKey[bool]()


@contextmanager
def or_postponed(item: pytest.Item) -> Iterator[None]:
    try:
        yield
    except Postponed:
        item.stash[POSTPONED] = True
        pytest.skip("postponed")  # this report is dropped


class Postponer:
    """For one of xdist's processes, which learns that a test is its last only as it begins."""

    def __init__(self, card: Card, schedule: Schedule) -> None:
        self.card, self.schedule = card, schedule
        self.waiting: list[pytest.Item] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        self.card.begin_work()
        self.card.may_postpone = nextitem is not None
        self.run(item, nextitem)
        if nextitem is None:
            self.card.end_work()
            if self.waiting:
                self.card.wait_for_all_work()
            xdist, place = self.schedule.xdist, self.schedule.places[item]
            while self.waiting and not (item.session.shouldfail or item.session.shouldstop):
                xdist.item_index = self.schedule.places[self.waiting[0]]  # it labels the reports
                self.run(self.waiting.pop(0), None)
            xdist.item_index = place
        return True

    def run(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        where: dict[str, Any] = {"nodeid": item.nodeid, "location": item.location}
        item.ihook.pytest_runtest_logstart(**where)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if POSTPONED in item.stash:
            del item.stash[POSTPONED]
            self.waiting.append(item)
        else:
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(**where)
