"""Solving each case once for all backends, and the coming ones while the device is at work."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from ..ops import effort
from .answers import Answers, Puzzle, Trials

# What is solved ahead at most. The effort bounds its memory, and the wait after Ctrl-C.
MOST_PUZZLES, MOST_EFFORT = 256, 2**33
LOW_STOCK = 16
MOST_THREADS = 4


class Solver:
    def __init__(self, cores: int = 1, answers: Answers | None = None) -> None:
        self.solve = answers.solve if answers else Puzzle.solve
        self.cores, self.threads = cores, ThreadPoolExecutor(min(cores, MOST_THREADS))
        self.ahead: dict[tuple[Puzzle, int], Future[Trials]] = {}
        self.refill_at = 0
        self.latest: dict[tuple[Puzzle, int], Trials] = {}  # backends take a case by turns

    def trials(self, puzzle: Puzzle, seed: int) -> Trials:
        if (key := (puzzle, seed)) not in self.latest:
            self.latest.clear()
            future = self.ahead.pop(key, None)
            self.latest[key] = future.result() if future else self.solve_now(puzzle, seed)
        return self.latest[key]

    def at_hand(self, puzzle: Puzzle, seed: int) -> Trials | None:
        """If that takes no waiting."""
        future = self.ahead.get(key := (puzzle, seed))
        is_solved = future and future.done() and not future.exception()
        return future.result() if future and is_solved else self.latest.get(key)

    def solve_now(self, puzzle: Puzzle, seed: int) -> Trials:
        if self.cores == 1 or effort(puzzle.case).whole <= MOST_EFFORT:
            return self.solve(puzzle, seed)
        with threadpool_limits(self.cores):  # nothing else is being solved
            return self.solve(puzzle, seed)

    def expect(self, puzzles: Iterable[Puzzle], seed: int) -> None:
        """The current test's puzzle, and those after it. Read only when the stock runs low."""
        stock, self.ahead, spent = self.ahead, {}, 0
        for puzzle in puzzles:
            key = (puzzle, seed)
            if key in self.ahead or key in self.latest:
                continue
            if not self.ahead and key in stock and len(stock) > self.refill_at:
                self.ahead = stock
                return
            spent += effort(puzzle.case).whole
            if spent > MOST_EFFORT or len(self.ahead) == MOST_PUZZLES:
                break
            self.ahead[key] = (
                stock.pop(key) if key in stock else self.threads.submit(self.solve, puzzle, seed)
            )
        self.refill_at = max(len(self.ahead) * 3 // 4, LOW_STOCK)
        for needless in stock.values():
            needless.cancel()

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
