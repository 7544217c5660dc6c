"""Faults that kernels really have, each planted around a sound backend."""

from . import anywhere, convolution, normalization, pooling, recurrent
from .planting import FAULTS, Fault, Launch

__all__ = [
    "FAULTS",
    "Fault",
    "Launch",
    "anywhere",
    "convolution",
    "normalization",
    "pooling",
    "recurrent",
]
