"""The nightly runner: its phases, its baseline and its files."""

from .baseline import accept_baseline
from .night import Night

__all__ = ["Night", "accept_baseline"]
