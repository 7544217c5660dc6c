"""A check is what one test does in a worker. Retries and records are the same for all of them."""

from .base import Check, Context
from .judge import Judgement

__all__ = ["Check", "Context", "Judgement"]
