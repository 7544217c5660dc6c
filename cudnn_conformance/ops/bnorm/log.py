"""Batch norm in cuDNN's log."""

import math

from ...libcudnn import Described, Message
from ..op import by_names
from ..reading import Work, spatial_fields, valid, when
from .case import BNorm

BATCH_NORM, TRAINING = "2", "1"

FUNCTIONS = {
    "cudnnBatchNormalizationForwardInference": "fwd",
    "cudnnBatchNormalizationForwardTraining": "fwd",
    "cudnnBatchNormalizationForwardTrainingEx": "fwd",
    "cudnnBatchNormalizationBackward": "bwd",
    "cudnnBatchNormalizationBackwardEx": "bwd",
}
NODES = {"NORM_FORWARD": "fwd", "NORM_BACKWARD": "bwd"}


def batch_norms_in(message: Message) -> list[Work]:
    if "Normalization" in message.function and "Divisive" not in message.function:
        eps = float(message.value("epsilon"))
        per_position = "PER_ACTIVATION" in message.word("mode")
        return [normalization_work(message, message.function, eps, per_position)]
    works = []
    for node in message.nodes:
        if node.function in NODES and node.word("mode") == BATCH_NORM:
            is_inference = NODES[node.function] == "fwd" and node.word("fmode") != TRAINING
            function = node.function.title() + "Inference" * is_inference
            work = normalization_work(node, function, BNorm.eps)
            works.append(work._replace(remarks=(*work.remarks, "an eps that is not logged")))
    return works


BNORM_LOG = by_names(FUNCTIONS, NODES, batch_norms_in)


def normalization_work(
    message: Message, function: str, eps: float, per_position: bool = False
) -> Work:
    x = message.tensor("xDesc")
    if per_position:
        x = Described(x.dtype, (x.shape[0], math.prod(x.shape[1:]), 1, 1))
    mode = "infer" if "Inference" in function else "train"
    case = valid(BNorm, mode=mode, eps=eps, **spatial_fields("batch norm", x))
    remarks = when(fusion=message.has("_BN_A") or message.has("NORM_OPS_NORM_A"))
    return Work(case, "bwd" if "Backward" in function else "fwd", remarks)
