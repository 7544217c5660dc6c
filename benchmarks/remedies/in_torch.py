"""The remedies that change a PyTorch program. Each function gives results, cured or not."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from .programs import Program, Way, report

WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]


def drawn(way: Way, dtype: torch.dtype, *shapes: tuple[int, ...]) -> list[Tensor]:
    torch.manual_seed(0)
    place: Any = {"dtype": torch.float64} if way is Way.RIGHT else {"device": "cuda"}
    return [torch.randn(shape).to(dtype).to(**place) for shape in shapes]


def with_gradients(forward: Callable[..., Tensor], dy: Tensor, *inputs: Tensor) -> list[Tensor]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    y = forward(*leaves)
    return [y, *torch.autograd.grad(y, leaves, dy)]


def kernels(way: Way) -> Any:
    return sdpa_kernel(WITHOUT_CUDNN) if way is Way.CURED else nullcontext()


def low_logits(q: int, kv: int, d: int, dv: int, is_masked: bool, way: Way) -> list[Tensor]:
    shapes = [(1, 2, *own) for own in ((q, dv), (q, d), (kv, d), (kv, dv))]
    dy, queries, keys, values, bias = drawn(way, torch.bfloat16, *shapes, (q, kv))
    queries[..., 0], keys[..., 0] = -32, 32
    options: Any = {"scale": 0.125, "attn_mask": bias if is_masked else None}
    with kernels(way):
        attend = partial(F.scaled_dot_product_attention, **options)
        y, dq, dk, dv_ = with_gradients(attend, dy, queries, keys, values)
    return [y, dq[..., 1:], dk[..., 1:], dv_]  # that channel's gradients cancel


def stale_strides(way: Way) -> list[Tensor]:
    dy, *qkv = drawn(way, torch.float16, *[(2, 4, 96, 64)] * 4)
    with kernels(way):
        with_gradients(F.scaled_dot_product_attention, dy, *qkv)
        transposed = dy.transpose(1, 2).contiguous().transpose(1, 2)
        return with_gradients(F.scaled_dot_product_attention, transposed, *qkv)


def packed(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def unaligned_rows(queries: int, way: Way) -> list[Tensor]:
    wide = drawn(way, torch.float16, *[(2, 4, queries, 68)] * 2, *[(2, 4, 128, 68)] * 2)

    def cured(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        y = F.scaled_dot_product_attention(packed(q), packed(k), packed(v))
        y.register_hook(packed)
        return y

    attend = cured if way is Way.CURED else F.scaled_dot_product_attention
    dy, *qkv = (tensor[..., :64] for tensor in wide)
    return with_gradients(attend, packed(dy) if way is Way.MET else dy, *qkv)  # or it would fault


def wide_mask(way: Way) -> list[Tensor]:
    *qkv, mask = drawn(way, torch.float16, *[(2, 4, 128, 64)] * 3, (128, 128))
    mask = mask if way is Way.RIGHT else mask.float()
    mask = mask.to(qkv[0].dtype) if way is Way.CURED else mask
    return [F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], mask)]


def empty_rows(way: Way) -> list[Tensor]:
    q, k, v, draws = drawn(way, torch.float16, *[(2, 4, 128, 64)] * 3, (128, 128))
    mask = draws > -1
    mask[::5] = False
    y = F.scaled_dot_product_attention(q, k, v, mask)
    return [y.masked_fill(~mask.any(-1, keepdim=True), 0) if way is Way.CURED else y]


def one_element_in(is_convolved: bool, way: Way) -> list[Tensor]:
    dtype = torch.float32 if is_convolved else torch.float16
    storage, dy, w = drawn(way, dtype, (1 + 8 * 4 * 64,), (8, 4, 8, 8), (4, 4, 1, 1))
    x = storage[1:].view(8, 8, 8, 4).movedim(3, 1).clone()
    if is_convolved:
        return with_gradients(F.conv2d, dy, x, w)
    scale = w[:, 0, 0, 0].to(torch.promote_types(w.dtype, torch.float32))
    return with_gradients(lambda x: F.batch_norm(x, None, None, scale, scale, True), dy, x)


def long_sequence(way: Way) -> list[Tensor]:
    (x,) = drawn(way, torch.float32, (2**16, 2, 4))
    lstm, state, parts = torch.nn.LSTM(4, 8).to(x), None, []
    with torch.no_grad():
        for part in x.split(2**15 if way is Way.CURED else len(x)):
            y, state = lstm(part, state)
            parts.append(y)
    return [torch.cat(parts)]


def many_grids(way: Way) -> list[Tensor]:
    x, grid = drawn(way, torch.float32, (2**16, 1, 2, 2), (2**16, 1, 129, 2))
    most = 2**16 - (way is Way.CURED)
    parts = zip(x.split(most), grid.split(most), strict=True)
    return [torch.cat([F.grid_sample(*own, align_corners=True) for own in parts])]


def ctc(steps: list[int], labels: list[list[int]], zero_infinity: bool, way: Way) -> list[Tensor]:
    x, dy = drawn(way, torch.float32, (max(steps), len(steps), 5), (len(steps),))
    if zero_infinity:
        x[:, 0, labels[0][0]] = -torch.inf
    integers = partial(torch.tensor, dtype=torch.int32, device=x.device)
    row = integers([label for own in labels for label in own])
    given = row if way is Way.MET else row.long(), integers(steps), integers([*map(len, labels)])
    loss = partial(F.ctc_loss, reduction="none", zero_infinity=zero_infinity)
    [torch.full_like(x, 7) for _ in range(16)]  # what unwritten memory will hold
    y, dx = with_gradients(lambda x: loss(x.log_softmax(2), *given), dy, x)
    return [y] if zero_infinity or len(steps) == 1 else [y, dx]


PROGRAMS = {
    "cudnn-attention-half-tile-nan": Program(partial(low_logits, 576, 576, 64, 64, False)),
    "cudnn-attention-half-tile-masked-nan": Program(partial(low_logits, 576, 576, 64, 64, True)),
    "cudnn-attention-wide-heads-nan": Program(partial(low_logits, 384, 256, 192, 96, False)),
    "cudnn-attention-one-query-nan": Program(partial(low_logits, 1, 640, 64, 64, False)),
    "torch-attention-stale-dy-strides": Program(stale_strides),
    "torch-attention-unaligned-tensors": Program(partial(unaligned_rows, 128)),
    "torch-attention-unaligned-faults": Program(partial(unaligned_rows, 1), faults=True),
    "torch-attention-float32-mask": Program(wide_mask),
    "torch-attention-empty-rows": Program(empty_rows),
    "cudnn-engines-ignore-alignment": Program(partial(one_element_in, True), faults=True),
    "cudnn-bnorm-ignores-alignment": Program(partial(one_element_in, False), faults=True),
    "cudnn-rnn-longest-sequence": Program(long_sequence),
    "cudnn-grid-sampler-large-batch": Program(many_grids),
    "cudnn-ctc-empty-labels": Program(partial(ctc, [9, 9], [[1, 2], []], False)),
    "torch-ctc-gradient-past-the-length": Program(partial(ctc, [9, 4], [[1, 2], [3]], False)),
    "torch-ctc-ignores-zero-infinity": Program(partial(ctc, [9, 9], [[1, 2], [3]], True)),
    "torch-ctc-impossible-costs-nothing": Program(partial(ctc, [3], [[1, 1, 1]], False)),
}

if __name__ == "__main__":
    report(PROGRAMS, lambda tensor: tensor.double().numpy(force=True))
