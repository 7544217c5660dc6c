"""RNNs in cuDNN's log."""

from contextlib import suppress
from dataclasses import replace

from ...cases import Case, CaseError, Shape
from ...libcudnn import Message
from ..op import by_names
from ..reading import Inexpressible, Work, type_of, valid, when, with_tf32
from .case import Rnn

FUNCTIONS = {
    "cudnnRNNForward": "fwd",
    "cudnnRNNBackwardData_v8": "dgrad",
    "cudnnRNNBackwardWeights_v8": "wgrad",
}


def rnns_in(message: Message) -> list[Work]:
    if message.function not in FUNCTIONS:
        return []
    sequences = message.after("xDesc")
    steps, batch, _ = sequences.numbers("dimA")
    case = recurrent(message, steps, batch, sequences.numbers("seqLengthArray"))
    assert isinstance(case, Rnn)
    rate = round(float(message.value("dropout")), 6) * (case.layers > 1)
    with suppress(CaseError):
        case = replace(case, dropout=rate)
    remarks = when(dropout=rate != case.dropout, clipping=message.has("_MINMAX"))
    return [Work(case, FUNCTIONS[message.function], remarks)]


RNN_LOG = by_names(FUNCTIONS, {}, rnns_in)


def recurrent(network: Message, steps: int, batch: int, lengths: Shape) -> Case:
    """From the fields of an RNN's descriptor."""
    if network.word("inputMode") != "LINEAR_INPUT":
        raise Inexpressible("an RNN without input weights")
    c, h, proj, layers = (
        int(network.value(name)) for name in ("inputSize", "hiddenSize", "projSize", "numLayers")
    )
    case = valid(
        Rnn,
        mode=network.word("cellMode").removeprefix("RNN_").lower(),
        **{"n": batch, "t": steps, "c": c, "h": h, "layers": layers, "proj": proj * (proj < h)},
        bidir=network.word("bidirectional", "dirMode") == "BIDIRECTIONAL",
        nobias=network.word("biasMode") == "RNN_NO_BIAS",
        ragged=set(lengths) != {steps},
        dtype=type_of("an RNN", network.word("dataType")),
    )
    return with_tf32(case, network.word("mathMode", "mathType") != "FMA_MATH")


def refused_sequences(call: Message) -> list[Work]:
    """cuDNN refuses sequences that are too long before any work on them is logged."""
    network = call.earlier("cudnnSetRNNDescriptor_v8")
    if network is None:
        return []
    steps, batch = (int(call.value(name)) for name in ("maxSeqLength", "batchSize"))
    return [Work(recurrent(network, steps, batch, call.numbers("seqLengthArray")), "fwd")]
