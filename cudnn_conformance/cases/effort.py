"""About what the reference takes over a case. Its time is counted in products."""

from typing import NamedTuple

from .base import Case

PRODUCTS_PER_SECOND = 10**9  # on one core; cases of each op were measured at 0.5 to 8 times this
PER_TAP = 32
PER_TURN = 2**14  # of a loop in Python, however little it does
BYTES_PER_ELEMENT = 100  # the float64 copies of all fills, with their bounds and a worker's results


class Effort(NamedTuple):
    whole: int  # the products, if the case were solved as it stands
    solved: Case  # what the reference runs on, which for a huge case is a smaller one
    products: int  # of that
    host_bytes: int
    part: str | None = None  # in words, if the reference solves only some of it
