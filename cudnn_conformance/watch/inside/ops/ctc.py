"""The CTC loss."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....ops.ctc.case import Ctc
from ..kernels import Arguments, Kernel, Reading, type_of


def integers(given: Any) -> np.ndarray:
    return np.array(given.tolist() if isinstance(given, Tensor) else given, np.int64)


def read(call: Arguments) -> Reading | None:
    if call.blank:
        return None
    x, (t, n, c) = call.log_probs, call.log_probs.shape
    lengths, counts, labels = map(integers, (call.input_lengths, call.target_lengths, call.targets))
    if labels.ndim == 2:
        labels = labels[np.arange(labels.shape[1]) < counts[:, None]]
    words: Any = {"ragged": bool(lengths.min() < t), "empty": n > 1 and bool(counts.min() == 0)}
    words |= {"labels": max(int(counts.max()), 1), "zeroinf": call.zero_infinity}
    case = Ctc(n=n, t=t, c=c, dtype=type_of(x), **words)

    def results(outputs: Any) -> dict[str, Tensor | None]:
        """PyTorch zeroes an infinite loss afterwards. Only cuDNN gives the gradient at once."""
        loss = outputs[0].masked_fill((outputs[0] == torch.inf) & case.zeroinf, 0)
        return {"y": loss, "dx": outputs[1] if x.is_cuda else None}

    own = case.with_own({"lengths": lengths, "counts": counts, "labels": labels})
    # cuDNN takes a softmax as the reference does, and the CPU's kernel counts on one before it.
    is_softmax = x.is_cuda or bool(x.logsumexp(2).abs().max() < 2**-20)
    inputs = {"x": x, "dy": x.new_ones(n)}
    return Reading(own, inputs, results, judges_values=is_softmax, masks=["x"])


KERNELS = [
    Kernel("CUDA", "_cudnn_ctc_loss", read, (0, 1)),
    Kernel("CUDA", "_cudnn_ctc_loss.Tensor", read, (0, 1)),
    Kernel("CPU", "_ctc_loss", read, (0,)),
]
