"""The CTC loss of each sample, and its gradient at the logits.

x is (step, batch, class), and class 0 is the blank. A path gives one class to each step. It spells
the labels if merging its repeats and then dropping its blanks leaves just them.
"""

from collections.abc import Sequence

import numpy as np


def ctc(
    x: np.ndarray,
    dy: np.ndarray,
    *,
    targets: Sequence[Sequence[int]],
    lengths: Sequence[int],
    zero_infinity: bool,
) -> dict[str, np.ndarray]:
    """An infinite loss has no gradient; zeros stand for it."""
    log_p = x - np.logaddexp.reduce(x, axis=2, keepdims=True)
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for sample, (labels, steps) in enumerate(zip(targets, lengths, strict=True)):
        states = with_blanks(labels)
        emitted = log_p[:steps, sample, states]
        after = arrivals(emitted[::-1, ::-1], states[::-1])[::-1, ::-1]
        through = arrivals(emitted, states) + emitted + after
        y[sample] = -np.logaddexp.reduce(through[0])
        if np.isfinite(y[sample]):
            gradient = np.exp(log_p[:steps, sample])
            np.subtract.at(gradient.T, states, np.exp(through + y[sample]).T)
            dx[:steps, sample] = dy[sample] * gradient
    return {"y": np.where(zero_infinity & np.isinf(y), 0, y), "dx": dx}


def with_blanks(labels: Sequence[int]) -> np.ndarray:
    states = np.zeros(2 * len(labels) + 1, int)
    states[1::2] = labels
    return states


def arrivals(emitted: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The log of the chance that the steps before each one lead to each state."""
    may_skip = states[2:] != states[:-2]  # over a blank, and not between equal labels
    arrived = np.full(emitted.shape, -np.inf)
    arrived[0, :2] = 0
    for step in range(1, len(emitted)):
        before, now = arrived[step - 1] + emitted[step - 1], arrived[step]
        now[:] = before
        now[1:] = np.logaddexp(now[1:], before[:-1])
        now[2:] = np.logaddexp(now[2:], np.where(may_skip, before[:-2], -np.inf))
    return arrived
