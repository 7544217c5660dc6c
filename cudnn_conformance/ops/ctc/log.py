"""CTC losses in cuDNN's log, where both of its calls go by one name."""

from ...libcudnn import Message
from ..op import by_names
from ..reading import Work, type_of, valid
from .case import Ctc

FUNCTIONS = {"cudnnCTCLossInternal": "fwd"}


def losses_in(message: Message) -> list[Work]:
    if message.function not in FUNCTIONS:
        return []
    logits = message.tensor("probsDesc")
    t, n, c = logits.shape
    # The lengths lie on the device. This one is only a limit, which PyTorch may put at 255.
    labels = max(min(int(message.value("maxLabelLength")), (t + 1) // 2), 1)
    case = valid(Ctc, n=n, t=t, c=c, labels=labels, dtype=type_of("a CTC loss", logits.dtype))
    return [Work(case, "fwd", ("lengths that the log does not show",))]


CTC_LOG = by_names(FUNCTIONS, {}, losses_in)
