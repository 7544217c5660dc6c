"""About what the reference takes over a case: its time, counted in products, and its memory."""

import math

from .base import Case
from .ops import Conv, Pool, Rnn, WindowCase

EFFORT_PER_SECOND = 10**9  # on one core; cases of each op were measured at 0.5 to 8 times this
PER_ELEMENT, PER_TAP, PER_STEP = 1024, 32, 2**19
PER_TURN = 2**14  # of a loop in Python, however little it does
NOISY_RUNS = 3  # an RNN's bound takes two more runs
# The float64 copies of all fills, with their bounds and a worker's results.
BYTES_PER_ELEMENT, BYTES_PER_RNN_ELEMENT = 100, 40


def effort(case: Case) -> int:
    efforts = [PER_ELEMENT * max(case.sizes.values())]
    if isinstance(case, WindowCase):
        efforts.append(PER_TURN * math.prod(case.kernel))
    if isinstance(case, Conv):
        channels = case.windowed_shape[1]
        positions = case.sum_lengths["dw"]
        efforts.append(PER_TAP * positions * channels * math.prod(case.kernel))
        efforts.append(positions * math.prod(case.filter_shape))
    if isinstance(case, Pool):
        efforts.append(PER_TAP * case.n * case.c * math.prod((*case.out, *case.kernel)))
    if isinstance(case, Rnn):
        weights = sum(map(math.prod, case.weight_shapes.values()))
        efforts += [PER_STEP * case.t * case.sweeps, NOISY_RUNS * weights * case.t * case.n]
        efforts.append(PER_ELEMENT * case.gate_values)
    return max(efforts)


def host_bytes(case: Case, solved: Case) -> int:
    """`solved` is the case that the reference runs on. An RNN's tensors are all kept whole."""
    if isinstance(solved, Rnn):
        return BYTES_PER_RNN_ELEMENT * (sum(case.sizes.values()) + solved.gate_values)
    return BYTES_PER_ELEMENT * sum(solved.sizes.values())
