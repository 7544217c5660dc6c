"""Starting PyTorch, moving tensors, and turning a forward function into passes."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...cases import Case, Padding, Tensors, is_repeated
from ...cases.views import view_of
from ..common import DROPOUT_SEED, KEPT_BYTES, CpuOnlyBuild, Passes, Repeatable, Settings
from ..huge import Arrays
from ..launching import Way, program_way
from ..layouts import from_memory_order, has_padding, in_memory_order
from .compiler import compiled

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


def tidy() -> int:
    if torch.cuda.memory_reserved() > KEPT_BYTES:
        torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


def runner_of(forward: Callable[..., Named]) -> Callable[[Case, Tensors], Passes]:
    return lambda case, inputs: differentiate(case, upload(case, inputs), forward)


def differentiate(
    case: Case,
    tensors: Named,
    forward: Callable[..., Named],
    constant: Collection[str] = (),
    *,
    is_random: bool = False,
) -> Repeatable:
    """The `constant` inputs get no gradient."""
    if program_way.get() is Way.COMPILED:
        forward = compiled(forward)
    if is_random:
        forward = partial(seeded, forward)
    passes = [
        [name for name in own if name not in constant] for own in case.gradient_passes.values()
    ]
    launch = partial(launched, case, tensors, forward, passes)
    repeatable = Repeatable(launch, partial(peak_bytes, launch))
    repeatable.uploaded = tensors
    return repeatable


def seeded(forward: Callable[..., Named], case: Case, **inputs: Tensor) -> Named:
    is_captured = program_way.get() is Way.GRAPH and torch.cuda.is_current_stream_capturing()
    if not is_captured:  # a graph is seeded before each replay
        torch.manual_seed(DROPOUT_SEED)
    return forward(case, **inputs)


def peak_bytes(launch: Callable[[], Passes]) -> int | None:
    if not torch.cuda.is_available():
        return None
    torch.cuda.reset_peak_memory_stats()
    # As requested: the blocks that the allocator hands out depend on what ran before.
    held = torch.cuda.memory_stats()["requested_bytes.all.current"]
    list(launch())
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - held


def launched(
    case: Case, tensors: Named, forward: Callable[..., Named], passes: list[list[str]]
) -> Passes:
    for names in passes:
        for name in names:
            tensors[name].requires_grad_()
    set_precision(case)
    outputs = forward(case, **{name: tensors[name] for name in case.input_shapes})
    yield partial(download, case, outputs)

    ends = [outputs[name.removeprefix("d")] for name in case.upstream_shapes]
    upstream = [tensors[name] for name in case.upstream_shapes]
    for names in passes:
        sources = [tensors[name] for name in names]
        set_precision(case)
        gradients = torch.autograd.grad(ends, sources, upstream, retain_graph=True)
        named = {f"d{name}": gradient for name, gradient in zip(names, gradients, strict=True)}
        yield partial(download, case, named)


def set_precision(case: Case) -> None:
    precision = "tf32" if case.precision.allows_tf32 else "ieee"
    cudnn = torch.backends.cudnn
    cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = precision  # type: ignore[attr-defined]


def upload(case: Case, inputs: Tensors) -> Named:
    on_gpu, view, stored = torch.cuda.is_available(), view_of(inputs), {}
    for name, array in view.stored(case, in_memory_order(case, inputs)).items():
        # The CPU kernels accumulate in half types, or lack them: compute in fp32 and round once.
        is_widened = not on_gpu and array.dtype != bool
        held_as = case.precision.accumulator if is_widened else case.storage(name)
        tensor = torch.from_numpy(np.array(array, order="C"))
        stored[name] = tensor.to("cuda" if on_gpu else "cpu", getattr(torch, held_as.name))
        if is_repeated(case, name):
            stored[name] = Arrays(torch).grown(case, name, inputs[name], stored[name])
    tensors = view.taken(case, stored, torch).items()
    return {name: t.permute(from_memory_order(case, name, t.ndim)) for name, t in tensors}


def download(case: Case, tensors: Named) -> Tensors:
    return {name: result(case, name, tensor.detach()) for name, tensor in tensors.items()}


def result(case: Case, name: str, tensor: Tensor) -> np.ndarray:
    if is_repeated(case, name):
        in_memory = tensor.movedim(1, -1) if case.channels_last else tensor
        return Arrays(torch).survey(case, name, in_memory, partial(on_host, case, name))
    return on_host(case, name, tensor)


def on_host(case: Case, name: str, tensor: Tensor) -> np.ndarray:
    array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    return array if tensor.is_cuda else case.storage(name).rounded(array)


def padded(x: Tensor, pad: Padding, value: float = 0) -> Tensor:
    last_axis_first = [side for sides in reversed(pad) for side in sides]
    return F.pad(x, last_axis_first, value=value) if has_padding(pad) else x
