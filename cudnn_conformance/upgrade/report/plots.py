"""Where the marks of the page's plots go. The template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ..gate import Decision
from ..gate.changes import paired_samples
from ..gate.kinds import Kind
from .history import Digest, relative_times

WIDTH, HEIGHT = 520, 250
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 36, 12, HEIGHT - 42
MOST_LABELS = 5
MOST_MARKS = 5000


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    style: str
    tip: str


@dataclass(frozen=True)
class Plot:
    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]
    legend: dict[str, str]  # by style
    joins_marks: bool = False


def speed(decision: Decision) -> Plot | None:
    """Each pass's time after over its time before, against how long it took."""
    styles = {Kind.SLOWDOWN: "bad", Kind.FIXED: "good"}
    flagged = {(c.key, c.pass_name): styles[c.kind] for c in decision.changes if c.pass_name}
    points = []
    for key, new in decision.after.tests.items():
        if new.timings and (old := decision.before.tests.get(key)):
            for name, samples in paired_samples(old, new).items():
                was, now = (median(own) * 1e6 for own in samples)
                tip = f"{key.label} {name}: {was:,.1f} to {now:,.1f} µs"
                points.append((was, now, flagged.get((key, name), "plain"), tip))
    if not points:
        return None
    points = sorted(points, key=lambda point: point[2] != "plain")[-MOST_MARKS:]
    decades = [math.log10(was) for was, *_ in points]
    x = Scale(math.floor(min(decades)), math.floor(max(decades)) + 1, LEFT, RIGHT)
    reach = max(1.1 * max(abs(math.log2(now / was)) for was, now, *_ in points), 0.3)
    y = Scale(-reach, reach, BOTTOM, TOP)
    step = next(s for s in (1.1, 1.25, 1.5, 2, 4, 10, 1e3, 1e9) if 3 * math.log2(s) > reach)
    ratios = [step**power for power in range(-2, 3) if abs(power * math.log2(step)) <= reach]
    return Plot(
        "Time of each pass, after over before",
        "time before, in µs",
        [(x(decade), f"{10**decade:,g}") for decade in range(int(x.low), int(x.high) + 1)],
        [(y(math.log2(ratio)), f"{ratio:.3g}×") for ratio in ratios],  # noqa: RUF001
        [Mark(x(math.log10(was)), y(math.log2(now / was)), *how) for was, now, *how in points],
        {"bad": "slower", "good": "faster", "plain": "within noise or threshold"},
    )


def trends(digests: Sequence[Digest]) -> list[Plot]:
    if len(digests) < 2:
        return []
    names = [digest.name for digest in digests]
    known = [float(sum(seen.known is not None for seen in d.failures)) for d in digests]
    others = [len(digest.failures) - own for digest, own in zip(digests, known, strict=True)]
    most = 2 * math.ceil(max(*known, *others, 1) / 2)
    failures = {"bad": ("not known", others), "warn": ("known issues", known)}
    plots = [over_runs("Failures", names, failures, (0, most), "{:,.0f}")]

    times = relative_times(digests)
    if timed := [time for time in times if not math.isnan(time)]:
        reach = max(0.1, 1.2 * max(abs(time - 1) for time in timed))
        series = {"plain": ("geometric mean of all timed cases", times)}
        span = (max(1 - reach, 0), 1 + reach)
        plots.append(over_runs("Time, over that of the first run", names, series, span, "{:.2f}"))
    return plots


def over_runs(
    title: str,
    names: Sequence[str],
    series: dict[str, tuple[str, list[float]]],
    span: tuple[float, float],
    form: str,
) -> Plot:
    x, y = Scale(0, len(names) - 1, LEFT + 10, RIGHT - 10), Scale(*span, BOTTOM, TOP)
    labelled = range(len(names) - 1, -1, -math.ceil(len(names) / MOST_LABELS))
    return Plot(
        title,
        "run",
        [(x(index), names[index][-14:]) for index in labelled],
        [(y(value), form.format(value)) for value in (span[0], sum(span) / 2, span[1])],
        [
            Mark(x(index), y(value), style, f"{names[index]}: {form.format(value)}")
            for style, (_, values) in series.items()
            for index, value in enumerate(values)
            if not math.isnan(value)
        ],
        {style: label for style, (label, _) in series.items()},
        joins_marks=True,
    )
