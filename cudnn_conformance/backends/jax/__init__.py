"""JAX: convolutions and the LSTM reach cuDNN; the rest is what its users would write."""

from .programs import start, tidy

__all__ = ["start", "tidy"]
