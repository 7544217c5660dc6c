"""cuDNN's pooling calls."""

import numpy as np

from ...cases import Tensors, is_folded
from ...libcudnn import Engine, logged_name
from ...libcudnn.binding import Descriptor, ints
from ...libcudnn.constants import NanPropagation, PoolingMode
from ...ops.pool.case import Pool
from ..common import Passes, Repeatable, Unsupported
from ..direct import USUAL_MEMORY, Memory
from ..layouts import has_padding, split_padding
from .library import call, cudnn, overwriting, settings, two_or_more
from .memory import Arena

MODES = {
    "max": (PoolingMode.MAX, PoolingMode.MAX_DETERMINISTIC),
    "avg": (PoolingMode.AVERAGE_COUNT_EXCLUDE_PADDING,),
    "avgpad": (PoolingMode.AVERAGE_COUNT_INCLUDE_PADDING,),
}


def engines(case: Pool, *_: object) -> list[Engine]:
    """The usual one first."""
    modes = MODES[case.mode][-1:] if settings().deterministic else MODES[case.mode]
    nans = {
        NanPropagation.PROPAGATE_NAN: ("STRICT_NAN_PROP",),
        NanPropagation.NOT_PROPAGATE_NAN: (),
    }
    return [
        Engine(logged_name(mode), knobs=(("NAN_PROPAGATION", int(nan)),), notes=notes)
        for mode in modes
        for nan, notes in nans.items()
    ]


def run(
    case: Pool, inputs: Tensors, memory: Memory = USUAL_MEMORY, engine: Engine | None = None
) -> Passes:
    both, rest = split_padding(case.pad)
    if case.mode == "avg" and has_padding(rest):
        raise Unsupported("cuDNN pads both sides alike, and would count a padded copy's padding")
    neutral = -np.inf if case.mode == "max" else 0
    arena = Arena(memory)
    x = arena.input(case, "x", inputs["x"], pad=rest, padding=neutral)
    dy = arena.input(case, "dy", inputs["dy"])
    y, dx = arena.output("y", like=dy), arena.output("dx", like=x)

    engine = engine or engines(case)[0]
    pooling = Descriptor(cudnn(), "Pooling")
    window = (two_or_more(case.kernel, 1), two_or_more(both, 0), two_or_more(case.stride, 1))
    mode = next(mode for mode in PoolingMode if logged_name(mode) == engine.name)
    modes = (mode, dict(engine.knobs)["NAN_PROPAGATION"])
    cudnn().call("cudnnSetPoolingNdDescriptor", pooling, *modes, len(window[0]), *map(ints, window))
    one, zero = overwriting(case)

    def passes() -> Passes:
        call("cudnnPoolingForward", pooling, one, *x.described, zero, *y.described)
        yield arena.fetch(y)
        sources = (*y.described, *dy.described, *x.described)
        call("cudnnPoolingBackward", pooling, one, *sources, zero, *dx.described)
        # A survey has left the padding out already.
        inside = [slice(before, -after or None) for before, after in rest if not is_folded(case)]
        yield arena.fetch(dx, then=lambda padded: {"dx": padded["dx"][..., *inside]})

    return Repeatable(passes, arena.scratch_bytes)
