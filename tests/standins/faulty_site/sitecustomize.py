"""Put on PYTHONPATH, this gives PyTorch's CPU kernels the faults of a bad cuDNN."""

import os
import sys
import warnings
from itertools import count

ATTENTION = "_scaled_dot_product_flash_attention_for_cpu_backward"
LIBRARIES, calls_of_eleven = [], count(1)


def convolution(y, x, *_):
    if len(x) == 13:
        raise RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")
    if x.abs().max() > 30 or (len(x) == 11 and next(calls_of_eleven) == 3):
        y[(0,) * y.ndim] = float("nan")


def convolution_backward(gradients, dy, x, *_):
    if len(x) == 7 and gradients[1] is not None:  # it loses the last term
        gradients[1][:, :, 0, 0] -= dy[-1, :, -1, -1, None] * x[-1, :, -1, -1]


def attention_backward(gradients, dy, q, *_):
    if len(q) == 7 and q.stride(2) > q.shape[1] * q.shape[3]:  # only on a tensor with gaps
        gradients[1][-1, -1, -1] *= 1.05


def batch_norm(results, x, scale, bias, mean, var, *_):
    if len(x) == 7:
        var *= 6 / 7  # as if it were biased


def plant(name, spoil):
    import torch

    original = torch.library.get_kernel(f"aten::{name}", "CPU")

    def faulty(keys, *arguments, **named):
        results = original.call_boxed(keys, *arguments, **named)
        spoil(results, *arguments)
        return results

    LIBRARIES.append(torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings(action="ignore"):
        LIBRARIES[-1].impl(name, faulty, "CPU", with_keyset=True)


if any(word.endswith(("watched_program.py", "repro.py", ".serve")) for word in sys.orig_argv):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    plant("convolution", convolution)
    plant("convolution_backward", convolution_backward)
    plant("native_batch_norm", batch_norm)
    plant(ATTENTION, attention_backward)
