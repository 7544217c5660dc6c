"""To cuDNN, a transposed convolution is a convolution from its output to its input."""

from .conv import engines, run, stage

__all__ = ["engines", "run", "stage"]
