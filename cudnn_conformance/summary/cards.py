"""Counting results by GPU, so that a bad card stands out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from ..numerics import SOUND, Verdict
from ..records import Card

CARD_COLUMNS = ("tests", "fallback", "known", "failed", "intermittent", "passed on another")


def card_name(card: Card) -> str:
    return f"{card.name} {card.model}"


def card_rows(
    results: Iterable[tuple[Hashable, str, str, str | None]],
) -> list[tuple[str, list[int]]]:
    """From each result's test, card, verdict and known issue. The most suspect card is first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    passed, failed = set(), []
    for test, card, verdict, known in results:
        own = counts[card]
        own["tests"] += 1
        if verdict not in SOUND:
            failed.append((test, card))
            how = "intermittent" if verdict == Verdict.INTERMITTENT else "failed"
            own["known" if known else how] += 1
        elif verdict != Verdict.UNSUPPORTED:
            passed.add(test)
            own["fallback"] += verdict == Verdict.FALLBACK
    for test, card in failed:
        counts[card]["passed on another"] += test in passed
    rows = [(card, [own[column] for column in CARD_COLUMNS]) for card, own in counts.items()]
    return sorted(rows, key=lambda row: (-row[1][-1], -sum(row[1][3:]), row[0]))
