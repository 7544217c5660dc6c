"""PyTorch, through the functions and modules that its users call."""

from .networks import network
from .programs import start
from .recurrent import rnn
from .spatial import bnorm, conv, convtranspose, pool

__all__ = ["bnorm", "conv", "convtranspose", "network", "pool", "rnn", "start"]
