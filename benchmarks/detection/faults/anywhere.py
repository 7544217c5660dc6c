"""Faults of memory and of state, which any op can have."""

import numpy as np

from cudnn_conformance.cases import Tensors
from cudnn_conformance.upgrade.nightly.phases import REPEATS

from .planting import Launch, fault, overwritten

PLAIN = "conv convtranspose pool bnorm rnn gridsample ctc"
ALL, WITH_DX = f"{PLAIN} conv-fused", f"{PLAIN} rnn-dropout"


def leftovers(launch: Launch, name: str) -> np.ndarray:
    """What an allocator hands out: the buffer of the call before, or fresh zeros."""
    return launch.earlier.right[name] if launch.earlier else np.zeros_like(launch.right[name])


@fault(ALL)
def last_element_unwritten(launch: Launch) -> Tensors:
    last = (-1,) * launch.right["y"].ndim
    return {"y": overwritten(launch.right["y"], last, leftovers(launch, "y")[last])}


@fault(f"{ALL} rnn-dropout")
def warm_call_returns_stale_output(launch: Launch) -> Tensors:
    return {"y": launch.earlier.right["y"]} if launch.earlier else {}


@fault("conv conv-fused convtranspose bnorm rnn")
def warm_call_keeps_old_weights(launch: Launch) -> Tensors:
    if not launch.earlier:
        return {}
    weights = (name for name in launch.inputs if name.startswith(("w", "scale")))
    return launch.given("y", None, **{name: launch.earlier[name] for name in weights})


@fault(WITH_DX)
def gradient_added_to_old_contents(launch: Launch) -> Tensors:
    return {"dx": launch.right["dx"] + leftovers(launch, "dx")}


@fault(WITH_DX)
def nan_from_beyond_the_input(launch: Launch) -> Tensors:
    return {"dx": overwritten(launch.right["dx"], (-1,) * launch.right["dx"].ndim, np.nan)}


@fault(ALL, attempts=REPEATS)
def bit_flipped_once_in_100_runs(launch: Launch) -> Tensors:
    if launch.rng.random() >= 0.01:
        return {}
    name = launch.rng.choice(sorted(launch.right))
    storage = launch.case.storage(name)
    bits = storage.to_bits(np.ascontiguousarray(launch.right[name]))
    bits.flat[launch.rng.integers(bits.size)] ^= 1 << int(launch.rng.integers(8 * bits.itemsize))
    return {name: storage.from_bits(bits)}
