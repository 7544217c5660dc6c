"""Fills, trials, rounding and comparison. It knows no op."""
# ruff: noqa: F401

from .assignment import Assignment
from .fills import Fill, generator, integers_and_reals, reals_alone
from .folded import plain_or_folded
from .results import Allowance, Compared, comparisons
from .rounding import Bound, Bounds, Problem, Reference
from .simulation import simulated
from .trial import AnsweredTrial, Trial
from .verdicts import BEYOND_THE_HOST, FAULTS, SOUND, Kind, Verdict
