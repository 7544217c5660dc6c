"""The nightly runner: its phases, its baseline and its files."""

from .baseline import accept_baseline
from .night import Night
from .state import State, night_to_resume

__all__ = ["Night", "State", "accept_baseline", "night_to_resume"]
