"""The CTC loss in PyTorch."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cases import Tensors
from ...ops.ctc.case import Ctc
from ..common import Passes
from .programs import Named, differentiate, upload


def run(case: Ctc, inputs: Tensors) -> Passes:
    tensors = upload(case, inputs)
    # Only labels in one row of int32 reach cuDNN.
    integers = partial(torch.tensor, dtype=torch.int32, device=tensors["x"].device)
    labels = [label for own in case.targets for label in own]
    given = integers(labels), integers(case.lengths), integers(case.label_counts)

    def forward(case: Ctc, x: Tensor) -> Named:
        log_p = x.log_softmax(2)
        return {"y": F.ctc_loss(log_p, *given, reduction="none", zero_infinity=case.zeroinf)}

    return differentiate(case, tensors, forward)
