"""What the backends share in running an RNN."""

from collections.abc import Callable

from ..ops.rnn.case import Rnn
from ..ops.rnn.dropout import kept_in
from .common import Repeatable, rearranged

SEED = 20


def with_its_dropout_mask(case: Rnn, start: Callable[[], Repeatable]) -> Repeatable:
    """The mask is read from a call of its own. So a seed that does not repeat fails the next."""
    if not case.dropout:
        return start()
    keep = kept_in(next(start())()["y"])
    return rearranged(start(), lambda results: results | keep)
