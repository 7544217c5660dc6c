"""Which failures of the candidate are new, and which of the baseline are gone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ...records import Key, Symptom, rate
from ...records.reach import Reach, met_by_default, reach_of
from ...records.symptoms import unbounded
from .chance import Chance
from .defects import Defect
from .kinds import Change, Kind
from .runs import Run, Seen, Test, by_cause
from .statistics import chance_of_so_many

# Past that many bounds, or that large an error, a result is garbage of any size.
GARBAGE, WORSENING = 100, 10


@dataclass
class Failures:
    before: Run
    after: Run
    significance: float
    old: int = field(default=0, init=False)
    defects: dict[tuple[str, bool | None], Defect] = field(default_factory=dict, init=False)

    def new_ones(self, key: Key, old: Test | None, new: Test) -> Iterator[Change]:
        """`old` is None for a test without a baseline."""
        for group in by_cause(new.seen):
            news = [(seen, how) for seen in group if (how := self.novelty(key, old, new, seen))]
            if news:
                change = self.failed(key, new, [seen for seen, _ in news], news[0][1])
                change.reach = self.note(key, new, change.symptoms, is_new=True)
                yield change
            elif old is not None or not (new.is_fuzzed and group[0].symptom.known):
                self.old += 1
                self.note(key, new, [seen.symptom for seen in group], is_new=False)

    def note(self, key: Key, test: Test, symptoms: list[Symptom], is_new: bool | None) -> Reach:
        """Each under its defect. Returns the widest reach among them."""
        record, reaches = self.after.record(test), []
        for symptom in symptoms:
            others = map(self.after.record, self.by_case.get((key.model, key.case), []))
            frameworks = met_by_default(record, symptom, others)
            reaches.append(reach_of(record, symptom, frameworks))
            name = symptom.issue or symptom.cause
            defect = Defect(name, is_new, self.after.remedies.get(name))
            self.defects.setdefault((name, is_new), defect).add(key, reaches[-1], frameworks)
        return min(reaches, key=[*Reach].index)

    def novelty(self, key: Key, old: Test | None, new: Test, seen: Seen) -> str | None:
        """What the baseline had instead, unless the failure is an old one."""
        symptom = seen.symptom
        is_bad_engine = key.is_by_timing and on_its_engine(key, symptom) in self.bad_engines
        if old is None:
            is_shown = (key.model, symptom.issue) in self.issues_shown
            if is_shown or is_bad_engine or (new.is_fuzzed and symptom.known):
                return None
            return "a fuzzed case" if new.is_fuzzed else "a new test, without a baseline"
        if self.chance.may_bring(key, old, symptom):
            return wider_reach(old, new)
        if was := (old.failures or {}).get(symptom.identity):
            return wider_reach(old, new) or self.worsening(was, old, seen, new)
        if is_bad_engine:
            return None
        others = (was.symptom for was in old.seen)
        if effects := {s.effect: 0 for s in others if s.engine == symptom.engine or not s.swept}:
            return f"before, it failed in another way: {', '.join(effects)}"
        return f"before, 0 of {old.attempts:,}"

    def worsening(self, was: Seen, old: Test, now: Seen, new: Test) -> str | None:
        """How an old failure used to be milder, if it was."""
        mild, grave = was.symptom, now.symptom
        if has_grown(mild.share_of_bound, grave.share_of_bound):
            return f"before, the error was only {mild.share_of_bound:.3g} times its bound"
        if has_grown(mild.error, grave.error):  # on integers, any error is infinitely many bounds
            return f"before, the error was only {mild.error:.3g}"
        if mild.needs_extreme_values and not grave.needs_extreme_values:
            return "before, only under very high or very low logits"
        had_room = 2 * mild.failures <= old.attempts or (
            was.steady_cards and mild.failures < old.attempts
        )
        chance = chance_of_so_many(grave.failures, new.attempts, mild.failures, old.attempts)
        has_settled = had_room and len(now.steady_cards) > len(was.steady_cards)
        if has_settled or chance < self.significance:
            return f"before, {rate(mild.failures, old.attempts)}"
        return None

    def fixes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        still_bad = {seen.symptom.engine for seen in new.seen}
        for group in by_cause(old.seen):
            was = max(group, key=lambda seen: seen.symptom.failures).symptom
            is_gone = was.failures >= old.attempts or (
                chance_of_so_many(was.failures, old.attempts, 0, new.attempts) < self.significance
            )
            has_run = (key.is_pinned or not new.unsupported) and (
                is_swept_whole(new) if was.swept else not (new.seen or new.fallback > old.fallback)
            )
            is_luck = key.is_by_timing or self.chance.may_hide(key, was)
            if is_gone and has_run and was.engine not in still_bad and not is_luck:
                yield self.fixed(key, new, group)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.before, self.after)

    @cached_property
    def issues_shown(self) -> set[tuple[str, str | None]]:
        return {(key.model, s.symptom.issue) for key, s in self.before.seen() if s.symptom.issue}

    @cached_property
    def bad_engines(self) -> set[tuple[str | None, ...]]:
        return {on_its_engine(key, s.symptom) for key, s in self.before.seen() if s.symptom.engine}

    def failed(self, key: Key, test: Test, group: list[Seen], history: str) -> Change:
        first, failures = group[0], max(seen.symptom.failures for seen in group)
        cards = ", ".join(card.name for card in first.cards)
        return Change(
            Kind.NEW_FAILURE if failures >= test.attempts else Kind.NEW_INTERMITTENT,
            key,
            f"{first.symptom.cause}, in {key.backend}",
            f"{first.reason}; {rate(failures, test.attempts)}"
            + f" on {cards}" * bool(cards)
            + f"; {history}",
            [seen.symptom for seen in group],
            rerun=first.rerun,
            chosen_by=self.choosers(key, first.symptom),
        )

    def fixed(self, key: Key, test: Test, group: list[Seen]) -> Change:
        was = group[0].symptom
        name, _, engine = (was.engine or "").partition(":")
        coverage = (self.after.record(test).engines or {}).get(name) if was.swept else None
        has_run = coverage and engine in coverage.ran
        is_withdrawn = was.swept and engine.isdecimal() and not has_run
        how = "that engine is no longer offered" if is_withdrawn else "it passes"
        detail, symptoms = f"{how}; before: {group[0].reason}", [seen.symptom for seen in group]
        return Change(Kind.FIXED, key, f"{was.cause}, in {key.backend}", detail, symptoms)

    def choosers(self, key: Key, symptom: Symptom) -> list[str] | None:
        """The backends that took this engine for this case by themselves."""
        if not symptom.engine:
            return None
        if not symptom.swept or key.suite == "selection":
            return [key.backend]
        records = map(self.after.record, self.by_case.get((key.model, key.case), []))
        unswept = (record for record in records if record.engines is None)
        return sorted({record.backend for record in unswept if symptom.engine in record.pins()})

    @cached_property
    def by_case(self) -> dict[tuple[str, str], list[Test]]:
        failed = {key.case for key, _ in self.after.seen()}
        tests: dict[tuple[str, str], list[Test]] = {}
        for key, test in self.after.tests.items():
            if key.case in failed and not key.is_sweep:
                tests.setdefault((key.model, key.case), []).append(test)
        return tests


def wider_reach(old: Test, new: Test) -> str | None:
    if old.is_forced and not new.is_forced and new.proven:
        return "before, the framework did not choose cuDNN for it by default"
    return None


def on_its_engine(key: Key, symptom: Symptom) -> tuple[str | None, ...]:
    status = symptom.identity.status
    return key.model, key.case, symptom.engine, symptom.kind, symptom.tensor, status


def has_grown(was: float | None, now: float | None) -> bool:
    return 0 < unbounded(was) <= GARBAGE and unbounded(now) > WORSENING * unbounded(was)


def is_swept_whole(test: Test) -> bool:
    return not (test.not_run or test.out_of_memory) and all(s.symptom.swept for s in test.seen)
