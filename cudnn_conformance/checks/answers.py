"""The host's part of a test, and keeping it for later runs where it is dear."""

import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from inspect import isfunction
from typing import NamedTuple

import numpy as np

from ..cases import Case
from ..host.cache import Cache
from ..host.code import code_digest, is_in_the_digest
from ..numerics import Reference, Trial

Trials = tuple[Trial, ...]

# Kept is what takes this long to solve, and several times longer than to read.
LEAST_SECONDS, BYTES_PER_SECOND = 0.05, 2**26


class Puzzle(NamedTuple):
    make_trials: Callable[[Case, Reference, int], Trials]
    case: Case
    reference: Reference

    def solve(self, seed: int) -> Trials:
        return self.make_trials(self.case, self.reference, seed)


class Answers:
    """They depend on nothing of the GPU, so both sides of an upgrade share them."""

    def __init__(self, folder: str) -> None:
        self.cache = Cache(folder, "answers")

    def solve(self, puzzle: Puzzle, seed: int) -> Trials:
        functions = (puzzle.make_trials, puzzle.reference)
        if not all(isfunction(f) and is_in_the_digest(f.__code__.co_filename) for f in functions):
            return puzzle.solve(seed)
        names = [f"{function.__module__}.{function.__qualname__}" for function in functions]
        key = repr((code_digest(), np.__version__, names, puzzle.case, seed))
        if kept := self.cache.get(key):
            return pickle.loads(kept)
        began = time.thread_time()
        trials = puzzle.solve(seed)
        seconds = time.thread_time() - began
        worth = min(seconds * BYTES_PER_SECOND, self.cache.largest)
        with suppress(AttributeError, pickle.PicklingError):  # its reference is a closure
            if seconds >= LEAST_SECONDS and size_of(trials) <= worth:
                self.cache.put(key, pickle.dumps(trials, pickle.HIGHEST_PROTOCOL))
        return trials


def size_of(trials: Trials) -> int:
    """Without copying the arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(trials, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)
