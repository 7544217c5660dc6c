"""Which calls are recomputed."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# Recomputing may take these shares of the program's time. First calls have a head start.
FIRST_SHARE, FIRST_SECONDS, LATER_SHARE = 0.05, 120, 0.005
MOST_ADDRESSES = 4096
LATER_CHANCE = 1 / 64  # so that the time is not always spent on the same layer


@dataclass(slots=True)
class Signature:
    """Of the calls whose arguments are alike in all but their values."""

    call_on: Callable[[list[Any]], Any]  # makes such a call of its tensors
    tensors: int
    is_watched: bool
    is_affordable: bool = False
    held: int = 0  # the bytes of its inputs
    holds_graphs: bool = False  # through its inputs, which no backward pass may ever free
    has_weights: bool = False  # among them, which an optimizer is about to change
    calls: int = 0
    last_uses: dict[int, int] = field(default_factory=dict)  # by address, the number of the call
    close_calls: int = 0  # so many more are checked at once, while their inputs are surely whole

    def count(self, addresses: list[int]) -> None:
        self.calls += 1
        if len(self.last_uses) > MOST_ADDRESSES:
            self.last_uses.clear()
        for address in addresses:
            self.last_uses[address] = self.calls


@dataclass
class Schedule:
    every: int | None
    began: float = field(default_factory=time.monotonic)
    first_seconds: float = 0
    later_seconds: float = 0
    dice: random.Random = field(default_factory=random.Random)  # not the program's

    def is_due(self, signature: Signature) -> bool:
        if not signature.is_affordable:
            return False
        if self.every:
            return signature.calls == 1 or signature.calls % self.every == 0
        if signature.calls == 1:
            return self.first_seconds < FIRST_SECONDS + FIRST_SHARE * self.elapsed
        is_drawn = self.dice.random() < LATER_CHANCE
        return is_drawn and self.later_seconds < LATER_SHARE * (self.elapsed - self.first_seconds)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def charge(self, seconds: float, is_first: bool) -> None:
        if is_first:
            self.first_seconds += seconds
        else:
            self.later_seconds += seconds
