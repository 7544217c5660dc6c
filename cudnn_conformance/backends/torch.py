"""PyTorch, through the functions and modules that its users call."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..cases.base import Case, Padding, SpatialCase, Tensors
from ..cases.ops import BNorm, Conv, ConvTranspose, Pool, Rnn
from .common import (
    CACHED_CASES,
    CpuOnlyBuild,
    Passes,
    Repeatable,
    Settings,
    Strided,
    Unsupported,
    has_padding,
    split_padding,
    to_layout,
)

Named = dict[str, Tensor]


def start(settings: Settings) -> str:
    if settings.device == "gpu":
        if torch.version.cuda is None:
            raise CpuOnlyBuild
        torch.cuda.init()
        torch.backends.cudnn.version()  # raises if the library is older than the build's
    torch.backends.cudnn.benchmark = settings.find
    if settings.deterministic:
        torch.backends.cudnn.deterministic = True
        torch.use_deterministic_algorithms(True, warn_only=True)
    return str(torch.__version__)


def conv(case: Conv, inputs: Tensors) -> Passes:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv{case.rank}d")

    def forward(x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
        return {"y": call(padded(x, rest), w, b, case.stride, both, case.dilation, case.groups)}

    return differentiate(case, upload(case, inputs), forward)


def convtranspose(case: ConvTranspose, inputs: Tensors) -> Passes:
    both, rest = split_padding(case.pad)
    call = getattr(F, f"conv_transpose{case.rank}d")

    def forward(x: Tensor, w: Tensor, b: Tensor | None = None) -> Named:
        y = call(x, w, b, case.stride, both, case.outpad, case.groups, case.dilation)
        return {"y": padded(y, tuple((-before, -after) for before, after in rest))}

    return differentiate(case, upload(case, inputs), forward)


def pool(case: Pool, inputs: Tensors) -> Passes:
    # PyTorch pads evenly and by at most half a window, and in 3-D only what holds a whole window.
    axes = zip(case.pad, case.kernel, case.size, strict=True)
    native = all(pad[0] == pad[1] <= taps // 2 and taps <= size for pad, taps, size in axes)
    both, rest = split_padding(case.pad) if native else ((0,) * case.rank, case.pad)
    call = getattr(F, f"{case.mode[:3]}_pool{case.rank}d")
    window = (case.kernel, case.stride, both)

    def forward(x: Tensor) -> Named:
        if case.mode == "max":
            return {"y": call(padded(x, rest, -math.inf), *window)}
        y = call(padded(x, rest), *window, count_include_pad=case.mode == "avgpad")
        if case.mode == "avg" and not native:
            y = y / call(padded(torch.ones_like(x), rest), *window)
        return {"y": y}

    return differentiate(case, upload(case, inputs), forward)


def bnorm(case: BNorm, inputs: Tensors) -> Passes:
    def forward(
        x: Tensor, scale: Tensor, bias: Tensor, running_mean: Tensor, running_var: Tensor
    ) -> Named:
        y = F.batch_norm(
            x, running_mean, running_var, scale, bias, case.training, case.momentum, case.eps
        )
        updated = {"new_mean": running_mean, "new_var": running_var} if case.training else {}
        return {"y": y, **updated}

    return differentiate(case, upload(case, inputs), forward)


def rnn(case: Rnn, inputs: Tensors) -> Passes:
    tensors = upload(case, inputs)
    module = rnn_module(case, tensors["x"].device, tensors["x"].dtype)
    for name, parameter in zip(case.weight_shapes, module.parameters(), strict=True):
        parameter.data.copy_(tensors[name])
        tensors[name] = parameter

    def forward(x: Tensor, h0: Tensor, c0: Tensor | None = None, **weights: Tensor) -> Named:
        state = h0 if c0 is None else (h0, c0)
        if case.ragged:
            packed = nn.utils.rnn.pack_padded_sequence(x, [*case.lengths], enforce_sorted=False)
            packed, state = module(packed, state)
            y, _ = nn.utils.rnn.pad_packed_sequence(packed, total_length=case.t)
        else:
            y, state = module(x, state)
        return {"y": y, "hn": state} if c0 is None else {"y": y, "hn": state[0], "cn": state[1]}

    return differentiate(case, tensors, forward)


@lru_cache(maxsize=CACHED_CASES)
def rnn_module(case: Rnn, device: torch.device, dtype: torch.dtype) -> nn.RNNBase:
    """Built once for both calls, because building one floods cuDNN's log."""
    kind, options = {
        "lstm": (nn.LSTM, {"proj_size": case.proj}),
        "gru": (nn.GRU, {}),
    }.get(case.mode, (nn.RNN, {"nonlinearity": case.mode}))
    return kind(
        case.c,
        case.h,
        num_layers=case.layers,
        bias=not case.nobias,
        bidirectional=case.bidir,
        device=device,
        dtype=dtype,
        **options,
    )


def differentiate(case: Case, tensors: Named, forward: Callable[..., Named]) -> Passes:
    launch = partial(launched, case, tensors, forward)
    return Repeatable(launch, partial(peak_bytes, launch))


def peak_bytes(launch: Callable[[], Passes]) -> int | None:
    if not torch.cuda.is_available():
        return None
    torch.cuda.reset_peak_memory_stats()
    # As requested: the blocks that the allocator hands out depend on what ran before.
    held = torch.cuda.memory_stats()["requested_bytes.all.current"]
    list(launch())
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - held


def launched(case: Case, tensors: Named, forward: Callable[..., Named]) -> Passes:
    for names in case.gradient_passes.values():
        for name in names:
            tensors[name].requires_grad_()
    set_precision(case)
    outputs = forward(**{name: tensors[name] for name in case.input_shapes})
    yield partial(download, case, outputs)

    ends = [outputs[name.removeprefix("d")] for name in case.upstream_shapes]
    upstream = [tensors[name] for name in case.upstream_shapes]
    for names in case.gradient_passes.values():
        sources = [tensors[name] for name in names]
        set_precision(case)
        gradients = torch.autograd.grad(ends, sources, upstream, retain_graph=True)
        yield partial(
            download, case, {f"d{name}": g for name, g in zip(names, gradients, strict=True)}
        )


def set_precision(case: Case) -> None:
    precision = "tf32" if case.precision.allows_tf32 else "ieee"
    cudnn = torch.backends.cudnn
    cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = precision  # type: ignore[attr-defined]


def padded(x: Tensor, pad: Padding, value: float = 0) -> Tensor:
    last_axis_first = [side for sides in reversed(pad) for side in sides]
    return F.pad(x, last_axis_first, value=value) if has_padding(pad) else x


def upload(case: Case, inputs: Tensors) -> Named:
    on_gpu = torch.cuda.is_available()
    if on_gpu and case.dtype == "bf16" and not torch.cuda.is_bf16_supported():
        raise Unsupported("this GPU has no bf16")
    channels_last = isinstance(case, SpatialCase) and case.channels_last
    tensors = {}
    for name, array in inputs.items():
        # The CPU kernels accumulate in half types, or lack them: compute in fp32 and round once.
        held_as = case.storage(name) if on_gpu else case.precision.accumulator
        tensor = torch.tensor(to_layout(array, channels_last))
        tensor = tensor.to("cuda" if on_gpu else "cpu", getattr(torch, held_as.name))
        if isinstance(array, Strided):
            tensor = torch.stack([tensor, torch.full_like(tensor, math.nan)], dim=-1)[..., 0]
        tensors[name] = tensor.movedim(-1, 1) if channels_last and array.ndim > 2 else tensor
    return tensors


def download(case: Case, tensors: Named) -> Tensors:
    arrays = {}
    for name, tensor in tensors.items():
        array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
        arrays[name] = array if tensor.is_cuda else case.storage(name).rounded(array)
    return arrays
