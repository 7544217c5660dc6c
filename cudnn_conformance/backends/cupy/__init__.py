"""libcudnn called directly, on memory that CuPy holds. CuPy itself no longer wraps cuDNN."""

from functools import partial

from ..layers import layer_by_layer
from .convolution import conv
from .convolution import conv as convtranspose
from .library import start
from .normalization import bnorm
from .pooling import pool
from .recurrent import rnn
from .selection import choices
from .sweeps import engines, stage

network = partial(layer_by_layer, {"conv": conv, "pool": pool, "bnorm": bnorm, "rnn": rnn})

__all__ = [
    "bnorm",
    "choices",
    "conv",
    "convtranspose",
    "engines",
    "network",
    "pool",
    "rnn",
    "stage",
    "start",
]
