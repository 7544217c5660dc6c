"""Faults that kernels really have, each planted around a sound backend."""

from . import (
    aligning,
    anywhere,
    attending,
    convolution,
    dropping,
    fusing,
    normalization,
    pooling,
    recurrent,
    sampling,
)
from .planting import FAULTS, Fault, Launch, kind_of

__all__ = [
    "FAULTS",
    "Fault",
    "Launch",
    "aligning",
    "anywhere",
    "attending",
    "convolution",
    "dropping",
    "fusing",
    "kind_of",
    "normalization",
    "pooling",
    "recurrent",
    "sampling",
]
