"""What differs between the two sides, test by test."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from ...records import Key, rerun_of
from .failures import Failures
from .kinds import Change, Kind
from .policy import Thresholds
from .renumbering import in_new_numbers
from .runs import Run, Test
from .statistics import is_slower

# Below this share of its bound, an error is a few roundings, and its ratio means nothing.
LEAST_SHARE = 0.025
LEAST_FIRST_CALL_GROWTH, LEAST_FIRST_CALL_SECONDS = 3, 1.0


@dataclass
class Comparison:
    before: Run
    after: Run
    limits: Thresholds
    is_baseline_whole: bool
    failures: Failures = field(init=False)
    compared: int = 0
    without_baseline: list[Key] = field(default_factory=list)  # but for the fuzzed

    def __post_init__(self) -> None:
        self.failures = Failures(self.before, self.after, self.limits.significance)

    def changes(self) -> Iterator[Change]:
        models = sorted(self.before.models)
        for key, new in self.after.tests.items():
            old = self.before.tests.get(key)
            if new.is_fuzzed:
                yield from self.failures.new_ones(key, None, new) if new.failures else ()
            elif old is None:
                if self.is_baseline_whole and key.model in models:
                    self.without_baseline.append(key)
                    elsewhere = (self.before.tests.get(key._replace(model=m)) for m in models)
                    yield from self.failures.new_ones(key, next(filter(None, elsewhere), None), new)
                elif new.failures:  # neither new nor old, but `accept` would let them pass
                    self.failures.note(key, new, [seen.symptom for seen in new.seen], is_new=None)
            else:
                self.compared += any(test.passed or test.failures for test in (old, new))
                if new.failures or old.failures:
                    old = in_new_numbers(key, self.before, old, self.after, new)
                    yield from self.failures.new_ones(key, old, new)
                    yield from self.failures.fixes(key, old, new)
                elif new.shares != old.shares:
                    yield from self.error_growth(key, old, new)
                # That one engine is no longer offered takes nothing from a user.
                is_moved = new.fallback != old.fallback or new.unsupported != old.unsupported
                if is_moved and not key.is_pinned:
                    yield from self.path_changes(key, old, new)
                if new.timings and old.timings:
                    yield from self.cost_changes(key, old, new)

    def path_changes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        def change(kind: Kind, how: str) -> Change:
            reason = (self.after.record(new).reason or "").partition("\n")[0]
            return Change(kind, key, f"{key.op or key.suite} cases {how}, in {key.backend}", reason)

        is_sound = not (new.unsupported or new.fallback or new.failures)
        if new.unsupported and not old.unsupported:
            yield change(Kind.UNSUPPORTED, "no longer run")
        elif new.fallback and old.proven and not old.fallback:
            yield change(Kind.FALLBACK, "left cuDNN")
        elif (old.unsupported or old.fallback) and is_sound:
            yield change(Kind.FIXED, "now run through cuDNN" if new.proven else "now run")

    def error_growth(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        least = self.limits.error_growth * LEAST_SHARE
        grown = [
            f"{name} from {was:.2g} to {share:.2g} of its bound"
            for name, share in new.shares.items()
            if share and share > least and (was := old.shares.get(name)) is not None
            if share > self.limits.error_growth * was
        ]
        if grown and not key.is_by_timing:
            cause = f"{key.op or key.suite} errors grew, in {key.backend}"
            engines = "" if key.is_sweep else self.engines(old, new)
            yield Change(Kind.ERROR_GROWTH, key, cause, "; ".join(filter(None, [*grown, engines])))

    def cost_changes(self, key: Key, old: Test, new: Test) -> Iterator[Change]:
        limits = self.limits
        noise = (limits.slowdown, limits.least_microseconds / 1e6)

        def change(kind: Kind, how: str, detail: str, name: str | None = None) -> Change:
            rerun = rerun_of(self.after.record(new))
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
        was, now = self.before.record(old).pins(*passes), self.after.record(new).pins(*passes)
        if was == now:
            return f"engine {', '.join(now)} on both sides" if now else ""
        return f"engine {', '.join(was) or 'none'} before, {', '.join(now) or 'none'} after"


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
