"""Each op in plain PyTorch, with no code of the backend's. Tests hold the references to it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cudnn_conformance.cases import Case, Tensors
from cudnn_conformance.cases.spatial import WindowCase
from cudnn_conformance.ops.attention.case import Attention
from cudnn_conformance.ops.bnorm.case import BNorm
from cudnn_conformance.ops.conv.case import Conv
from cudnn_conformance.ops.convtranspose.case import ConvTranspose
from cudnn_conformance.ops.ctc.case import Ctc
from cudnn_conformance.ops.pool.case import Pool
from cudnn_conformance.ops.rnn.case import Rnn

Named = dict[str, Tensor]
Sides = Sequence[tuple[int, int]]


def torch_results(case: Case, tensors: Tensors) -> Tensors:
    """On the CPU, in the type of the tensors."""
    inputs = {name: torch.from_numpy(tensor) for name, tensor in tensors.items()}
    return {name: result.numpy() for name, result in step(case, inputs).items()}


def step(case: Case, tensors: Named) -> Named:
    """Forward and backward."""
    learned = [name for names in case.gradient_passes.values() for name in names]
    inputs = {name: tensors[name].requires_grad_(name in learned) for name in case.input_shapes}
    results = FORWARD[case.op](case, **inputs)
    if not learned:
        return results
    gradients = torch.autograd.grad(
        [results[name.removeprefix("d")] for name in case.upstream_shapes],
        [inputs[name] for name in learned],
        [tensors[name] for name in case.upstream_shapes],
    )
    results |= {f"d{name}": gradient for name, gradient in zip(learned, gradients, strict=True)}
    return {name: result.detach() for name, result in results.items()}


def functional(name: str, case: WindowCase) -> Callable[..., Tensor]:
    return getattr(F, f"{name}{case.rank}d")


def padded(x: Tensor, pad: Sides, value: float = 0.0) -> Tensor:
    flat = [side for sides in reversed(pad) for side in sides]
    return F.pad(x, flat, value=value) if any(flat) else x


def split_padding(case: WindowCase) -> tuple[list[int], Sides]:
    """The symmetric part, which PyTorch's ops take, and what is left on each side."""
    rest = [(before - min(before, after), after - min(before, after)) for before, after in case.pad]
    return [min(sides) for sides in case.pad], rest


def conv(case: Conv, x: Tensor, w: Tensor, b: Tensor | None = None, z: Any = 0) -> Named:
    pad, rest = split_padding(case)
    options = (case.stride, pad, case.dilation, case.groups)
    y = functional("conv", case)(padded(x, rest), w, b, *options)
    y = y + z if case.residual else y
    return {"y": y.relu() if case.relu else y}


def convtranspose(case: ConvTranspose, x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
    pad, rest = split_padding(case)
    options = (case.stride, pad, case.outpad, case.groups, case.dilation)
    y = functional("conv_transpose", case)(x, w, b, *options)
    return {"y": padded(y, [(-before, -after) for before, after in rest])}


def pool(case: Pool, x: Tensor) -> Named:
    window = (case.kernel, case.stride)
    maximum, average = functional("max_pool", case), functional("avg_pool", case)
    axes = zip(case.pad, case.kernel, case.size, strict=True)
    if all(before == after <= taps // 2 and taps <= size for (before, after), taps, size in axes):
        pad, _ = split_padding(case)
        if case.mode == "max":
            return {"y": maximum(x, *window, pad)}
        return {"y": average(x, *window, pad, count_include_pad=case.mode == "avgpad")}

    # PyTorch's pooling takes no other padding.
    if case.mode == "max":
        return {"y": maximum(padded(x, case.pad, -math.inf), *window)}
    counted = padded(torch.ones_like(x), case.pad, float(case.mode == "avgpad"))
    return {"y": average(padded(x, case.pad), *window) / average(counted, *window)}


def bnorm(
    case: BNorm, x: Tensor, scale: Tensor, bias: Tensor, running_mean: Tensor, running_var: Tensor
) -> Named:
    mean, var = running_mean.clone(), running_var.clone()
    y = F.batch_norm(x, mean, var, scale, bias, case.training, case.momentum, case.eps)
    return {"y": y} | ({"new_mean": mean, "new_var": var} if case.training else {})


def rnn(case: Rnn, x: Any, h0: Tensor, c0: Tensor | None = None, **weights: Tensor) -> Named:
    kinds: dict[str, Any] = {
        "lstm": (torch.nn.LSTM, {"proj_size": case.proj}),
        "gru": (torch.nn.GRU, {}),
    }
    kind, options = kinds.get(case.mode, (torch.nn.RNN, {"nonlinearity": case.mode}))
    options |= {"num_layers": case.layers, "bias": not case.nobias, "bidirectional": case.bidir}
    module = kind(case.c, case.h, dtype=x.dtype, device=x.device, **options)
    parameters = {parameter_name(case, name): weight for name, weight in weights.items()}

    if case.ragged:
        x = torch.nn.utils.rnn.pack_padded_sequence(x, [*case.lengths], enforce_sorted=False)
    arguments = (x, h0 if c0 is None else (h0, c0))
    y, state = torch.func.functional_call(module, parameters, arguments, strict=True)
    if case.ragged:
        y, _ = torch.nn.utils.rnn.pad_packed_sequence(y, total_length=case.t)
    return {"y": y, "hn": state} if c0 is None else {"y": y, "hn": state[0], "cn": state[1]}


def attention(
    case: Attention, q: Tensor, k: Tensor, v: Tensor, bias: Any = None, mask: Any = None
) -> Named:
    """Sample by sample if it is ragged. A mask may hold numbers, of which the positive allow."""
    ys = []
    for sample, (queries, keys) in enumerate(case.lengths if case.ragged else case.lengths[:1]):
        own = slice(sample, sample + 1) if case.ragged else slice(None)
        shift = (keys - queries) * case.causalend
        allowed = torch.ones((queries, keys), dtype=torch.bool, device=q.device)
        allowed = allowed.tril(shift) if case.looks_back_only else allowed
        allowed = allowed.triu(shift - case.window + 1) if case.window else allowed
        if (extra := mask if bias is None else bias) is not None:
            extra = extra.expand(case.n, -1, -1, -1)[own, :, :queries, :keys]
            allowed = allowed & (extra > 0) if bias is None else extra.where(allowed, -math.inf)
        operands = (q[own, :, :queries], k[own, :, :keys], v[own, :, :keys], allowed)
        y = F.scaled_dot_product_attention(*operands, scale=case.factor, enable_gqa=True)
        ys.append(F.pad(y, (0, 0, 0, case.q - queries)))
    return {"y": torch.cat(ys)}


def gridsample(case: Case, x: Tensor, grid: Tensor) -> Named:
    return {"y": F.grid_sample(x, grid, "bilinear", "zeros", align_corners=True)}


def ctc(case: Ctc, x: Tensor) -> Named:
    labels = torch.tensor([label for own in case.targets for label in own])
    lengths = torch.tensor(case.lengths), torch.tensor(case.label_counts)
    return {"y": F.ctc_loss(x.log_softmax(2), labels, *lengths, 0, "none", case.zeroinf)}


def parameter_name(case: Rnn, name: str) -> str:
    kind, role, sweep = name.split("_")
    layer, reverse = divmod(int(sweep), case.directions)
    return f"{'weight' if kind == 'w' else 'bias'}_{role}_l{layer}{'_reverse' * reverse}"


FORWARD: dict[str, Callable[..., Named]] = {
    function.__name__: function
    for function in (conv, convtranspose, pool, bnorm, rnn, attention, gridsample, ctc)
}
