"""Recurrent networks. On a CPU they have no one kernel to watch."""

from typing import Any

import numpy as np
from torch import Tensor

from ....ops.rnn.case import Rnn
from ..kernels import Arguments, Kernel, Reading, may_use_tf32, present, type_of

MODES = ("relu", "tanh", "lstm", "gru")  # by cuDNN's numbers


def read(call: Arguments) -> Reading:
    """The case leaves dropout out, as nobody can draw the program's mask again."""
    n, is_packed = call.hx.shape[1], bool(call.batch_sizes)
    is_live = np.arange(n) < np.array(call.batch_sizes)[:, None]

    def by_step(sequences: Any) -> Any:
        if sequences is None or not is_packed:
            return (
                sequences.transpose(0, 1)
                if sequences is not None and call.batch_first
                else sequences
            )
        padded = sequences.new_zeros(*is_live.shape, sequences.shape[-1])
        padded[is_live] = sequences
        return padded

    x = by_step(call.input)
    case = Rnn(
        mode=MODES[call.mode],
        n=n,
        t=len(x),
        c=x.shape[2],
        h=call.hidden_size,
        layers=call.num_layers,
        bidir=call.bidirectional,
        proj=call.proj_size,
        nobias=call.weight_stride0 < 4,
        ragged=is_packed,
        dtype=type_of(x, may_use_tf32("rnn")),
    ).with_own({"lengths": is_live.sum(0)} if is_packed else {})
    inputs = present(x=x, h0=call.hx, c0=call.cx)
    inputs |= zip(case.weight_shapes, call.weight, strict=True)
    if is_backward := hasattr(call, "output_mask"):
        inputs |= present(dy=by_step(call.grad_output), dhn=call.grad_hy, dcn=call.grad_cy)

    def results(outputs: Any) -> dict[str, Tensor | None]:
        names = ["dx", "dh0", "dc0"] if is_backward else ["y", "hn", "cn"]
        named = {names[0]: by_step(outputs[0]), names[1]: outputs[1]}
        named |= {names[2]: outputs[2]} if case.mode == "lstm" else {}
        gradients = zip(case.weight_shapes, outputs[3] if is_backward else (), strict=False)
        return named | {f"d{name}": gradient for name, gradient in gradients}

    is_random = bool(call.dropout and call.train and case.layers > 1)
    has_kinks = is_backward and case.mode == "relu"  # rounding may flip one, and a whole gradient
    given = {name: tensor for name, tensor in inputs.items() if name in case.shapes}
    return Reading(case, given, results, None, is_random, not (is_random or has_kinks))


KERNELS = [
    Kernel("CUDA", "_cudnn_rnn", read, (0, 1, 2)),
    # It uses up its reserve.
    Kernel("CUDA", "_cudnn_rnn_backward", read, (0, 1, 2, 3), may_be_repeated=False),
]
