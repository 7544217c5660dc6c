"""Whether what cuDNN logged during a pass shows that it did that pass."""

from collections.abc import Sequence

from ..cases import Case, Conv, Rnn
from ..cases.network import Network, Tanh
from ..libcudnn.log import Call


def calls_for(case: Case, calls: Sequence[Call]) -> list[Call]:
    op = "conv" if isinstance(case, Conv) else case.op
    return [call for call in calls if op in (call.op, "network")]


def is_proven(case: Case, pass_name: str, calls: Sequence[Call]) -> bool:
    if isinstance(case, Network):
        return not unproven_ops(case, pass_name, calls)
    heard = {call.operation for call in calls_for(case, calls)}
    if isinstance(case, Conv):
        # Frameworks turn one kind of convolution into another; each pass is heard on its own.
        return bool(heard)
    if isinstance(case, Rnn) and pass_name == "bwd":
        return {"dgrad", "wgrad"} <= heard
    return pass_name in heard


def unproven_ops(case: Network, pass_name: str, calls: Sequence[Call]) -> set[str]:
    layers = (layer for layer in case.layers if not isinstance(layer, Tanh))
    return {layer.op for layer in layers if not is_proven(layer, pass_name, calls)}
