"""Every engine that can run a case, and the case made ready for many of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy

from ...cases import BNorm, Case, Conv, Pool, Tensors
from ...libcudnn.engine import Engine
from ...libcudnn.heuristics import MODES
from ..common import Passes
from ..direct import Memory
from .convolution import Operands
from .normalization import bnorm, bnorm_engines
from .plans import offer_for
from .pooling import pool, pool_engines
from .recurrent import rnn, rnn_engines

KEPT_BYTES = 2**30


def engines(case: Case, memory: Memory, source: Engine) -> list[Engine]:
    """For a convolution, `source` names the pass, and a heuristic mode or the legacy calls."""
    # Some engines want gigabytes of workspace, which the other processes of a run need too.
    if (allocator := cupy.get_default_memory_pool()).total_bytes() > KEPT_BYTES:
        allocator.free_all_blocks()
    match case:
        case Conv():
            offer = offer_for(case, source.operation, memory)
            return offer.engines(MODES.get(str(source.name)))
        case Pool():
            return pool_engines(case)
        case BNorm():
            return bnorm_engines(case)
    return rnn_engines()


def stage(case: Case, inputs: Tensors, memory: Memory) -> Callable[[Engine], Passes]:
    if isinstance(case, Conv):
        return Operands(case, inputs, memory).passes
    ops: dict[str, Any] = {"pool": pool, "bnorm": bnorm, "rnn": rnn}
    return partial(ops[case.op], case, inputs, memory)
