"""TensorFlow, through `tf.raw_ops`: its higher layers swap in ops that never reach cuDNN."""

from functools import partial

from ..layers import layer_by_layer
from .convolution import conv, convtranspose
from .normalization import bnorm
from .pooling import pool
from .recurrent import rnn
from .runtime import start

network = partial(layer_by_layer, {"conv": conv, "pool": pool, "bnorm": bnorm, "rnn": rnn})

__all__ = ["bnorm", "conv", "convtranspose", "network", "pool", "rnn", "start"]
