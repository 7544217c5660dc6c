"""LSTM, GRU and plain RNNs."""

from collections.abc import Sequence

from ...cases.views import View, views_of_each_tensor
from ...libcudnn import Call
from ...libcudnn.constants import RnnAlgorithm
from ...numerics import reals_alone
from ..op import Op, modes_of, no_allowance
from .case import Rnn, random_rnn
from .log import RNN_LOG
from .numerics import draw_rnn, rnn_bounds, rnn_effort, rnn_trials


def both_backward_calls(case: Rnn, pass_name: str, calls: Sequence[Call]) -> list[str]:
    needed = {"dgrad", "wgrad"} if pass_name == "bwd" else {pass_name}
    return [] if needed <= {call.operation for call in calls} else [pass_name]


def rnn_views(case: Rnn) -> list[View]:
    """Dropout is judged on special states, which a view must not draw anew."""
    views = views_of_each_tensor(case)
    return [view for view in views if not case.dropout or view.tensors[0] in ("x", "dy")]


OP = Op(
    case_type=Rnn,
    place=5,
    canary="rnn-lstm-n2-t3-c4-h5-tf32",
    fills=reals_alone,
    draw=draw_rnn,
    bounds=rnn_bounds,
    trials=rnn_trials,
    allowance=no_allowance,
    proof=both_backward_calls,
    log=RNN_LOG,
    effort=rnn_effort,
    not_repeatable_in=lambda case: (),
    fuzzer=random_rnn,
    fuzz_weight=1,
    engines=modes_of("rnn", RnnAlgorithm, ("fwd", "bwd", "dgrad", "wgrad")),
    non_finite=lambda case: {},  # a NaN would reach every result
    views=rnn_views,
    not_covered=(),
)
