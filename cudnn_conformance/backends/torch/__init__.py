"""PyTorch, through the functions and modules that its users call."""

from .programs import start

__all__ = ["start"]
