"""PyTorch, through the functions and modules that its users call."""

from .programs import start, tidy

__all__ = ["start", "tidy"]
