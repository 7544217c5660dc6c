"""The record of a test, the identity of its failures, run folders and known issues."""
# ruff: noqa: F401

from .failures import Failure, failures_of, leading_failure, rate, rerun_of
from .keys import Key
from .schema import Attempt, Card, Coverage, FailedEngine, Obstacle, Record, Timing, figure
from .symptoms import Identity, Symptom
