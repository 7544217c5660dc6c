"""The upgrade gate: two runs in, one verdict out. It reads records only."""

from .decision import Decision, decide
from .policy import Policy
from .rendering import render, write_verdict
from .runs import Run, load_run

__all__ = ["Decision", "Policy", "Run", "decide", "load_run", "render", "write_verdict"]
