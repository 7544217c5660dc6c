"""The control for attention's bounds: PyTorch's FlashAttention, before the same judge.

    python -m benchmarks.flash --fuzz 3000

It needs a GPU, and draws only cases without a mask and with one head size, as that kernel takes no
others. Exits with 1 if any fails.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

from threadpoolctl import threadpool_limits
from torch.nn.attention import SDPBackend

from cudnn_conformance.backends.common import Unsupported
from cudnn_conformance.backends.torch import attention as backend
from cudnn_conformance.cases import CaseError, Dice
from cudnn_conformance.checks.judge import Judgement, judge
from cudnn_conformance.ops import trials_of
from cudnn_conformance.ops.attention.case import Attention
from cudnn_conformance.ops.attention.fuzzing import random_attention
from cudnn_conformance.workers.messages import Execution, PassResult
from reference.attention import attention


def judged(case: Attention, seed: int) -> Judgement | None:
    backend.ON_A_GPU[:] = [SDPBackend.FLASH_ATTENTION]
    trials = trials_of(case, attention, seed)
    try:
        results = [
            PassResult(index, name, fetch(), [])
            for index, trial in enumerate(trials)
            for name, fetch in zip(case.passes, backend.run(case, trial.inputs), strict=True)
        ]
    except Unsupported:
        return None
    return judge(case, trials, Execution(results), on_gpu=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fuzz", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-n", type=int, default=4, help="processes")
    given = parser.parse_args()
    dice, cases = Dice(given.seed), dict[Attention, None]()
    while len(cases) < given.fuzz:
        with suppress(CaseError):
            if not backend.needs_a_mask(case := random_attention(dice)) and case.d == case.dv:
                cases[case] = None
    counts, largest = Counter[str](), 0.0
    with ProcessPoolExecutor(given.n, get_context("spawn"), threadpool_limits, (1,)) as pool:
        judgements = pool.map(partial(judged, seed=given.seed), cases, chunksize=8)
        for case, judgement in zip(cases, judgements, strict=True):
            counts[judgement.verdict if judgement else "not taken"] += 1
            if judgement:
                largest = max(largest, *judgement.share_of_bound.values())
                print(*(f"{case}: {reason}\n" for reason in judgement.reasons), sep="", end="")
    print(", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()))
    print(f"The largest error was {largest:.2f} of its bound.")
    return bool(counts.keys() - {"pass", "not taken"})


if __name__ == "__main__":
    sys.exit(main())
