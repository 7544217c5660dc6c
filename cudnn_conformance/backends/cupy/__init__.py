"""libcudnn called directly, on memory that CuPy holds. CuPy itself no longer wraps cuDNN."""

from .convolution import conv
from .convolution import conv as convtranspose
from .library import start
from .normalization import bnorm
from .pooling import pool
from .recurrent import rnn
from .selection import choices
from .sweeps import engines, stage

__all__ = ["bnorm", "choices", "conv", "convtranspose", "engines", "pool", "rnn", "stage", "start"]
