"""The worker's side of the timing suite."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TypeVar

import numpy as np

from ..backends.common import Repeatable
from ..cases import Case, Tensors, as_drawn
from . import stopwatch
from .messages import Timing
from .station import Station

T = TypeVar("T")
SAMPLES = 15
WARM_UP_STEPS, WARM_UP_SECONDS = 3, 0.05  # an idle GPU lowers its clock
PATTERN = 65521  # a prime, so that no row repeats another


def cheap_inputs(case: Case) -> Tensors:
    """A pattern of random values, repeated: real layers are too large to draw whole."""
    pattern = np.random.default_rng(0).uniform(-0.125, 0.125, PATTERN)
    inputs = {}
    for name, shape in as_drawn(case).shapes.items():
        values = case.storage(name).rounded(abs(pattern) if "var" in name else pattern)
        inputs[name] = np.resize(values, shape)
    return inputs


def stopwatch_of(station: Station) -> AbstractContextManager[stopwatch.Stopwatch]:
    if station.witness:
        return stopwatch.on_the_device(station.witness.cudnn.cuda_major)
    return nullcontext(stopwatch.on_the_host)


def timed(station: Station, case: Case) -> Timing:
    start = partial(station.start, case, cheap_inputs(case))
    began = time.perf_counter()
    first = start()
    for _ in case.passes:
        next(first)
    first_call = time.perf_counter() - began

    again = first.again if isinstance(first, Repeatable) else start
    scratch = first.scratch_bytes() if isinstance(first, Repeatable) else None

    def step(measure: Callable[[Callable[[], object]], T]) -> Iterator[T]:
        launch = partial(next, again())
        return (measure(launch) for _ in case.passes)

    calls = dict(zip(case.passes, step(station.hear), strict=True))
    with stopwatch_of(station) as seconds:
        steps, warm_at = 0, time.perf_counter() + WARM_UP_SECONDS
        while steps < WARM_UP_STEPS or time.perf_counter() < warm_at:
            steps += bool(list(step(seconds)))
        samples = zip(*(list(step(seconds)) for _ in range(SAMPLES)), strict=True)
    by_pass = dict(zip(case.passes, map(list, samples), strict=True))
    return Timing(calls, by_pass, first_call, scratch)
