import random

import pytest

from cudnn_conformance.runner.culprit import find_culprit

HISTORY = range(100)


@pytest.mark.parametrize("culprit", [0, 37, 99])
def test_bisection_finds_the_culprit_in_few_replays(culprit):
    replays = []

    def fails_after(cases):
        replays.append(cases)
        return culprit in cases

    assert find_culprit(HISTORY, fails_after, str).culprit == str(culprit)
    assert len(replays) <= 24


def test_a_failure_that_needs_two_cases_blames_neither():
    search = find_culprit(HISTORY, lambda cases: 10 in cases and 20 in cases, str)
    assert search.culprit is None
    assert search.outcome == "it takes more than one of the 25 cases from 0 to 24"


def test_a_failure_by_chance_hardly_ever_blames_a_case():
    chance = random.Random(0).random
    searches = [find_culprit(HISTORY, lambda cases: chance() < 0.5, str) for _ in range(1000)]
    assert sum(search.culprit is not None for search in searches) <= 5
