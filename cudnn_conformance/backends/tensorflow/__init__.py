"""TensorFlow, through `tf.raw_ops`: its higher layers swap in ops that never reach cuDNN."""

from .runtime import start

__all__ = ["start"]
