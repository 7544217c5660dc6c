"""A whole network, made of the ops. It has a name in place of an id."""

from collections.abc import Sequence

from ...cases import effort_as_drawn
from ...libcudnn import Call
from ...numerics import Assignment, reals_alone
from ..op import LogReader, Workload, no_allowance, unproven, workload_named
from .case import Network, Tanh
from .numerics import draw_network, network_bounds

LAYER_OPS = ("conv", "pool", "bnorm", "rnn")


def in_any_layer(call: Call) -> Call | None:
    return next(filter(None, (workload_named(op).log.recognised(call) for op in LAYER_OPS)), None)


def every_layer(case: Network, pass_name: str, calls: Sequence[Call]) -> set[str]:
    layers = (layer for layer in case.layers if not isinstance(layer, Tanh))
    return {layer.op for layer in layers if unproven(layer, pass_name, calls)}


OP = Workload(
    fills=reals_alone,
    draw=draw_network,
    bounds=network_bounds,
    trials=Assignment.plain_trials,
    allowance=no_allowance,
    proof=every_layer,
    log=LogReader((), in_any_layer, lambda message: []),
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: (),
)
