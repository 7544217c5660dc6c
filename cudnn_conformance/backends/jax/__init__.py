"""JAX: convolutions and the LSTM reach cuDNN; the rest is what its users would write."""

from .networks import network
from .programs import start
from .recurrent import rnn
from .spatial import bnorm, conv, convtranspose, pool

__all__ = ["bnorm", "conv", "convtranspose", "network", "pool", "rnn", "start"]
