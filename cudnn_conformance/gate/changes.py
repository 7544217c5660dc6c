"""What differs between the two sides, test by test."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from ..results.findings import rate
from .failures import Failure, plain_rerun
from .keys import Key
from .kinds import Change, Kind
from .policy import Thresholds
from .runs import Run, Test
from .statistics import chance_of_so_many, is_slower

# Below this share of its bound, an error is a few roundings, and its ratio means nothing.
LEAST_SHARE = 0.025
# Past that many bounds a result is garbage, whose size changes from run to run.
GARBAGE_SHARE, WORSENING = 100, 10
LEAST_FIRST_CALL_GROWTH, LEAST_FIRST_CALL_SECONDS = 3, 1.0


@dataclass
class Comparison:
    before: Run
    after: Run
    limits: Thresholds
    is_baseline_whole: bool
    compared: int = 0
    old_failures: int = 0

    def changes(self) -> Iterator[Change]:
        models = sorted(self.before.models)
        for key, new in self.after.tests.items():
            old = self.before.tests.get(key)
            if new.is_fuzzed:
                for failure in new.failures or ():
                    if not failure.known:
                        yield self.failed(key, new, failure, "a fuzzed case")
            elif old is None:
                if self.is_baseline_whole and key.model in models:
                    elsewhere = (self.before.tests.get(key._replace(model=m)) for m in models)
                    old = next(filter(None, elsewhere), Test(False, 0, {}))
                    yield from self.new_failures(key, old, new)
            else:
                self.compared += 1
                if new.failures or old.failures:
                    yield from self.new_failures(key, old, new)
                    yield from self.fixes(key, old, new)
                elif new.shares != old.shares:
                    yield from self.error_growth(key, old, new)
                # That one engine is no longer offered takes nothing from a user.
                is_moved = new.fallback != old.fallback or new.unsupported != old.unsupported
                if is_moved and not key.is_pinned:
                    yield from self.path_changes(key, old, new)
                if new.timings and old.timings:
                    yield from self.cost_changes(key, old, new)

    def new_failures(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        earlier = {failure.signature: failure for failure in old.failures or ()}
        for failure in new.failures or ():
            if was := earlier.get(failure.signature):
                if how := self.worsening(was, old, failure, new):
                    yield self.failed(key, new, failure, f"before, {how}")
                else:
                    self.old_failures += 1
            elif is_by_timing(key) and (key.model, key.case, failure.engine) in self.bad_engines:
                self.old_failures += 1
            else:
                history = f"before, 0 of {old.attempts:,}" if old.attempts else "a new test"
                yield self.failed(key, new, failure, history)

    def worsening(self, was: Failure, old: Test, now: Failure, new: Test) -> str | None:
        """How an old failure used to be milder, if it was."""
        if 1 < was.share <= GARBAGE_SHARE and now.share > WORSENING * was.share:
            return f"the error was only {was.share:.3g} times its bound"
        had_room = 2 * was.failures <= old.attempts or (
            was.steady_cards and was.failures < old.attempts
        )
        chance = chance_of_so_many(now.failures, new.attempts, was.failures, old.attempts)
        has_settled = had_room and len(now.steady_cards) > len(was.steady_cards)
        if has_settled or chance < self.limits.significance:
            return rate(was.failures, old.attempts)
        return None

    def fixes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        staying = {failure.signature for failure in new.failures or ()}
        still_bad = {failure.engine for failure in new.failures or ()}
        for was in (failure for failure in old.failures or () if failure.signature not in staying):
            is_gone = was.failures >= old.attempts or (
                chance_of_so_many(was.failures, old.attempts, 0, new.attempts)
                < self.limits.significance
            )
            has_run = (key.is_pinned or not new.unsupported) and (
                self.is_swept_whole(new)
                if was.is_swept
                else not (new.failures or new.fallback > old.fallback)
            )
            if is_gone and has_run and was.engine not in still_bad and not is_by_timing(key):
                yield self.fixed(key, new, was)

    def is_swept_whole(self, test: Test) -> bool:
        details = self.after.details(test)
        return not (
            any(own.out_of_memory or own.skipped for own in (details.engines or {}).values())
            or any(attempt.out_of_memory for attempt in details.history)
            or any(not failure.is_swept for failure in test.failures or ())
        )

    @cached_property
    def bad_engines(self) -> set[tuple[str, str, str | None]]:
        return {(k.model, k.case, f.engine) for k, _, f in self.before.failures() if f.engine}

    def failed(self, key: Key, test: Test, failure: Failure, history: str) -> Change:
        is_always = failure.failures >= test.attempts
        cards = ", ".join(f"{card.host}:{card.index}" for card in failure.cards)
        return Change(
            Kind.NEW_FAILURE if is_always else Kind.NEW_INTERMITTENT,
            key,
            f"{failure.cause}, in {key.backend}",
            f"{failure.reason}; {rate(failure.failures, max(test.attempts, failure.failures))}"
            + f" on {cards}" * bool(cards)
            + f"; {history}",
            engine=failure.engine,
            status=failure.status,
            known=failure.known,
            rerun=failure.rerun,
            chosen_by=self.choosers(key, failure),
        )

    def fixed(self, key: Key, test: Test, was: Failure) -> Change:
        name, _, engine = (was.engine or "").partition(":")
        coverage = (self.after.details(test).engines or {}).get(name) if was.is_swept else None
        is_withdrawn = was.is_swept and not (coverage and engine in coverage.ran)
        how = (
            "that engine is no longer offered"
            if is_withdrawn and engine.isdecimal()
            else "it passes"
        )
        cause = f"{was.cause}, in {key.backend}"
        detail = f"{how}; before: {was.reason}"
        return Change(Kind.FIXED, key, cause, detail, was.engine, was.status, was.known)

    def choosers(self, key: Key, failure: Failure) -> list[str] | None:
        """The backends that took this engine for this case by themselves."""
        if not failure.engine:
            return None
        if not failure.is_swept or key.suite == "selection":
            return [key.backend]
        return sorted({name for name, pins in self.choices(key) if failure.engine in pins})

    def choices(self, key: Key) -> Iterator[tuple[str, list[str]]]:
        for other in self.by_case[key.model, key.case]:
            details = self.after.details(self.after.tests[other])
            if details.engines is None:
                yield other.backend, details.pins()

    @cached_property
    def by_case(self) -> dict[tuple[str, str], list[Key]]:
        failed = {key.case for key, _, _ in self.after.failures()}
        keys = defaultdict(list)
        for key in self.after.tests:
            if key.case in failed and not key.is_sweep:
                keys[key.model, key.case].append(key)
        return keys

    def path_changes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        def change(kind: Kind, cause: str) -> Change:
            reason = (self.after.details(new).reason or "").partition("\n")[0]
            return Change(kind, key, f"{cause}, in {key.backend}", reason)

        if new.unsupported and not old.unsupported:
            yield change(Kind.UNSUPPORTED, f"{key.op or key.suite} cases no longer run")
        elif new.fallback and old.proven and not old.fallback:
            yield change(Kind.FALLBACK, f"{key.op or key.suite} cases left cuDNN")
        elif (old.unsupported or old.fallback) and not (
            new.unsupported or new.fallback or new.failures
        ):
            yield change(
                Kind.FIXED,
                f"{key.op or key.suite} cases now run through cuDNN"
                if new.proven
                else f"{key.op or key.suite} cases now run",
            )

    def error_growth(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        least = self.limits.error_growth * LEAST_SHARE
        grown = [
            f"{name} from {was:.2g} to {share:.2g} of its bound"
            for name, share in new.shares.items()
            if share and share > least and (was := old.shares.get(name)) is not None
            if share > self.limits.error_growth * was
        ]
        if grown and not is_by_timing(key):
            cause = f"{key.op or key.suite} errors grew, in {key.backend}"
            engines = "" if key.is_sweep else self.engines(old, new)
            yield Change(Kind.ERROR_GROWTH, key, cause, "; ".join(filter(None, [*grown, engines])))

    def cost_changes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        limits = self.limits
        noise = (limits.slowdown, limits.least_microseconds / 1e6)

        def change(kind: Kind, how: str, detail: str, name: str | None = None) -> Change:
            rerun = self.after.details(new).rerun or plain_rerun(key)
            cause = f"{key.op} in {key.backend} {how}"
            return Change(kind, key, cause, detail, rerun=rerun, pass_name=name)

        for name, (was, now) in paired_samples(old, new).items():
            ratio = median(now) / median(was)
            kind, slow, fast = (Kind.SLOWDOWN, now, was) if ratio > 1 else (Kind.FIXED, was, now)
            if max(ratio, 1 / ratio) > 1 + limits.slowdown and is_slower(slow, fast, *noise):
                times = f"{name} from {microseconds(was)} to {microseconds(now)} ({ratio - 1:+.0%})"
                detail = "; ".join(filter(None, [times, self.engines(old, new, name)]))
                yield change(kind, "is slower" if ratio > 1 else "is faster", detail, name)

        sizes = [
            [t.scratch_bytes for t in test.timings or () if t.scratch_bytes is not None]
            for test in (old, new)
        ]
        if all(sizes):
            held, holds = map(max, sizes)
            if holds - held > max(limits.memory_growth * held, limits.least_mebibytes * 2**20):
                sized = f"from {held / 2**20:,.1f} to {holds / 2**20:,.1f} MiB"
                detail = "; ".join(filter(None, [sized, self.engines(old, new)]))
                yield change(Kind.MEMORY_GROWTH, "takes more", detail)

        took, takes = (min(t.first_call_seconds for t in test.timings or ()) for test in (old, new))
        if takes > max(LEAST_FIRST_CALL_GROWTH * took, took + LEAST_FIRST_CALL_SECONDS):
            yield change(Kind.FIRST_CALL, "starts later", f"from {took:.2f} to {takes:.2f} s")

    def engines(self, old: Test, new: Test, *passes: str) -> str:
        was, now = self.before.details(old).pins(*passes), self.after.details(new).pins(*passes)
        if was == now:
            return f"engine {', '.join(now)} on both sides" if now else ""
        return f"engine {', '.join(was) or 'none'} before, {', '.join(now) or 'none'} after"


def is_by_timing(key: Key) -> bool:
    """Such a test may take another engine each time that it runs."""
    return key.suite == "selection" or "find" in key.variant.split(",")


def samples_of(test: Test) -> dict[str, list[float]]:
    """Of several cards, the slowest: pooled, it would vanish among the others."""
    slowest: dict[str, list[float]] = {}
    for timing in test.timings or ():
        for name, samples in timing.seconds.items():
            if name not in slowest or median(samples) > median(slowest[name]):
                slowest[name] = samples
    return slowest


def paired_samples(old: Test, new: Test) -> dict[str, tuple[list[float], list[float]]]:
    was, now = samples_of(old), samples_of(new)
    return {n: (was[n], now[n]) for n in now if n in was and all(was[n]) and all(now[n])}


def microseconds(samples: list[float]) -> str:
    return f"{median(samples) * 1e6:,.1f} µs"
