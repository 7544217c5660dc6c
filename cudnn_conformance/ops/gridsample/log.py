"""Grid sampling in cuDNN's log."""

from ...libcudnn import Message
from ..op import by_names
from ..reading import Work, spatial_fields, valid, when
from .case import GridSample

FUNCTIONS = {"cudnnSpatialTfSamplerForward": "fwd", "cudnnSpatialTfSamplerBackward": "bwd"}


def samplings_in(message: Message) -> list[Work]:
    if message.function not in FUNCTIONS:
        return []
    x, out = message.tensor("xDesc"), message.numbers("gridDimA")[1:3]
    case = valid(GridSample, out=out, **spatial_fields("grid sampling", x))
    return [Work(case, FUNCTIONS[message.function], when(**{"gaps in a tensor": x.has_gaps}))]


GRIDSAMPLE_LOG = by_names(FUNCTIONS, {}, samplings_in)
