"""Faults that kernels really have, each planted around a sound backend."""

from . import anywhere, attending, convolution, normalization, pooling, recurrent
from .planting import FAULTS, Fault, Launch

__all__ = [
    "FAULTS",
    "Fault",
    "Launch",
    "anywhere",
    "attending",
    "convolution",
    "normalization",
    "pooling",
    "recurrent",
]
