"""The references against PyTorch's CPU float64, forward and backward, on the layers of networks.

    python -m benchmarks.references --threads 1

Each layer counts once, with the faster of two runs on each side.
"""

import argparse
from collections import defaultdict
from functools import partial
from timeit import repeat

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cudnn_conformance.host.launch import ROOT
from cudnn_conformance.numerics.fills import Fill
from cudnn_conformance.ops import make_inputs
from cudnn_conformance.ops.lists import read_file_or_list
from cudnn_conformance.plugin.options import SHIPPED_LISTS
from suites.references import REFERENCES

from .plain.pytorch import torch_results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lists", nargs="*", default=["resnet50", "mobilenetv3"])
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    threadpool_limits(given.threads)
    torch.set_num_threads(given.threads)

    seconds: dict[str, np.ndarray] = defaultdict(partial(np.zeros, 2))
    for name in given.lists:
        for case in read_file_or_list(name, ROOT / SHIPPED_LISTS):
            inputs = {n: t.astype(np.float64) for n, t in make_inputs(case, Fill.REAL, 0).items()}
            ours = partial(REFERENCES[case.op], **inputs, **case.parameters)
            theirs = partial(torch_results, case, inputs)
            seconds[f"{name} {case.op}"] += [
                min(repeat(solve, number=1, repeat=2)) for solve in (ours, theirs)
            ]
    print(f"{f'{given.threads} threads':<20}{'NumPy':>8}{'PyTorch':>10}")
    for name, (own, other) in (seconds | {"all": np.sum([*seconds.values()], axis=0)}).items():
        print(f"{name:<20}{own:>6.2f} s{other:>8.2f} s")


if __name__ == "__main__":
    main()
