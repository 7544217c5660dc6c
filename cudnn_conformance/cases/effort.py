"""About how long the reference takes over a case, counted in products."""

import math

from .base import Case
from .ops import Conv, Pool, Rnn

PER_ELEMENT, PER_TAP, PER_STEP = 1024, 32, 2**19
NOISY_RUNS = 3  # an RNN's bound takes two more runs


def effort(case: Case) -> int:
    efforts = [PER_ELEMENT * case.largest_tensor]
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
    return max(efforts)
