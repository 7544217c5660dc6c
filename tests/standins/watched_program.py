"""Programs for `watch`, chosen by their names. They run on the GPU if there is one."""

import hashlib
import multiprocessing
import os
import sys
import weakref
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HALVES = (torch.float16, torch.bfloat16)
seen = hashlib.sha1()


def drawn(*shape, dtype=torch.float32, shift=0.0):
    return (torch.randn(shape) + shift).to(DEVICE, dtype)


def step(forward, *inputs, dy=None):
    leaves = [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    y = forward(*leaves)
    y.backward(torch.randn(y.shape).to(y) if dy is None else dy)
    for tensor in (y, *(leaf.grad for leaf in leaves if leaf.grad is not None)):
        seen.update(tensor.detach().double().cpu().numpy().tobytes())


def convolutions(dtype):
    new = partial(drawn, dtype=dtype)
    image = new(3, 8, 11, 9, shift=1).relu()
    step(partial(F.conv2d, padding=1), image, new(16, 8, 3, 3), new(16))
    last = image.to(memory_format=torch.channels_last)
    step(partial(F.conv2d, stride=2, dilation=(1, 2), groups=2), last, new(8, 4, 3, 2))
    step(partial(F.conv1d, stride=3, padding=4), new(2, 4, 17), new(6, 4, 5))
    step(F.conv3d, new(2, 2, 5, 4, 6), new(4, 2, 2, 3, 1))
    wider = partial(F.conv_transpose2d, stride=2, padding=1, output_padding=1, groups=2)
    step(wider, image, new(8, 3, 4, 3), new(6))
    step(partial(F.conv_transpose1d, stride=3, output_padding=2), new(2, 4, 5), new(4, 2, 2))
    # Every term of a sum is the same, so their roundings add up.
    ones = torch.ones(4, 16, 28, 28, device=DEVICE, dtype=dtype)
    step(partial(F.conv2d, padding=2), ones / 3, new(16, 16, 5, 5) * 0 + 0.01, dy=ones / 70)
    if DEVICE == "cuda" and dtype != torch.float64:
        window = ((1, 1), (1, 1), (1, 1), 1)
        torch.cudnn_convolution_relu(image, new(8, 8, 3, 3), new(8), *window)
        torch.cudnn_convolution_add_relu(image, new(8, 8, 3, 3), image, 1, new(8), *window)


def norms(dtype):
    wide = partial(drawn, dtype=torch.promote_types(dtype, torch.float32))
    for shape, is_training in (((6, 5, 7, 3), True), ((9, 5), True), ((2, 5, 4), False)):
        running = wide(5), wide(5).abs()

        def normalised(x, scale, bias, running=running, is_training=is_training):
            return F.batch_norm(x, *running, scale, bias, is_training)

        step(normalised, drawn(*shape, dtype=dtype, shift=3), wide(5), wide(5))


def attentions(dtype):
    new, attend = partial(drawn, dtype=dtype), F.scaled_dot_product_attention
    step(partial(attend, is_causal=True), *(new(2, 4, 70, 32, shift=0.5) for _ in range(3)))
    packed = new(2, 50, 3, 4, 32).permute(2, 0, 3, 1, 4)
    step(partial(attend, scale=0.3), *packed)
    step(partial(attend, enable_gqa=True), new(1, 4, 40, 16), new(1, 2, 24, 16), new(1, 2, 24, 16))
    is_real = (torch.arange(48) < torch.tensor([[48], [20]])).to(DEVICE)[:, None, None]
    step(partial(attend, attn_mask=is_real), *(new(2, 2, 48, 16) for _ in range(3)))
    alike = [new(1, 2, 1, 64, shift=0.5).repeat(1, 1, 512, 1) for _ in range(2)]  # as padding is
    step(attend, alike[0], new(1, 2, 512, 64), new(1, 2, 512, 64, shift=1), dy=alike[1])
    if DEVICE == "cuda":
        step(partial(attend, dropout_p=0.25), *(new(2, 2, 128, 64) for _ in range(3)))


def recurrent(dtype):
    x = drawn(7, 4, 6, dtype=dtype)
    build = partial(nn.LSTM, 6, 32, device=DEVICE, dtype=dtype)
    packed = partial(nn.utils.rnn.pack_padded_sequence, lengths=[7, 2, 5, 5], enforce_sorted=False)
    step(lambda x: build(2, bidirectional=True)(packed(x))[0].data, x)
    step(lambda x: build(proj_size=8, batch_first=True)(x)[1][1], x)
    step(lambda x: build(2, dropout=0.3)(x)[0], x)
    step(lambda x: nn.GRU(6, 16, bias=False, device=DEVICE, dtype=dtype)(x)[0], x)


def ctc(steps, labels, counts):
    integers = partial(torch.tensor, dtype=torch.int32, device=DEVICE)
    given = integers(labels), integers(steps), integers(counts)
    step(lambda x: F.ctc_loss(x.log_softmax(2), *given), drawn(max(steps), len(steps), 6))


def every_op():
    for dtype in (torch.float32, torch.float64, *HALVES):
        convolutions(dtype)
        norms(dtype)
        attentions(dtype)
    for dtype in (torch.float32, torch.float16):
        recurrent(dtype)
    step(partial(F.grid_sample, align_corners=True), drawn(2, 3, 9, 7), drawn(2, 4, 5, 2))
    ctc([12, 12], [1, 1, 4, 2, 5], [3, 2])


def overflowing():
    """As under a loss scaler."""
    new = partial(drawn, dtype=torch.float16)
    for scale in (1, 1, 3000, 3000):
        dy = new(4, 8, 16, 16) * scale
        step(partial(F.conv2d, padding=1), new(4, 8, 16, 16), new(8, 8, 3, 3), dy=dy)
        qkv = new(1, 2, 64, 32), new(1, 2, 64, 32) / 1000, new(1, 2, 64, 32) * 200
        step(F.scaled_dot_product_attention, *qkv, dy=new(1, 2, 64, 32) * scale)


def poisoned():
    for value in (1, torch.nan):
        step(F.conv2d, drawn(2, 3, 5, 5) * value, drawn(4, 3, 2, 2))


def growing():
    """One pixel passes 30 in the fifth step."""
    for number in range(6):
        x = drawn(4, 3, 9, 8)
        x[2, 1, 6, 5] = 7 * number + 3
        step(F.conv2d, x, drawn(5, 3, 3, 3))


def as_on_a_gpu():
    """Results are read later, and whatever the clock says."""
    for name, values in {
        "pending": {"HOST_BYTES": 2**28},
        "watcher": {"SAVE_SECONDS": torch.inf},
        "schedule": {"LATER_CHANCE": 0},
    }.items():
        if module := sys.modules.get(f"_cudnn_conformance.watch.inside.{name}"):
            vars(module).update(values)


def overwriting():
    """The program's own NaN is gone before anyone looks, and no version tells."""
    x, w = drawn(1, 3, 7, 7), drawn(2, 3, 3, 3)
    for value in [1, torch.nan, 1]:
        x.data[0, 0, 0, 0] = value
        F.conv2d(x, w)
    F.conv2d(x, w[:1])  # a first call, before which all that waits is read


def unobserved():
    """Neither a graph without a backward pass is kept, nor does a mode see more ops."""
    from torch.fx.experimental.proxy_tensor import make_fx

    w = drawn(2, 3, 2, 2).requires_grad_()
    for _ in range(3):
        kept = weakref.ref(saved := drawn(1, 3, 4, 4).requires_grad_().exp())
        F.conv2d(saved * saved, w)
        del saved
        print(kept() is None, make_fx(step_of)(w).code.count("\n"))


def step_of(w):
    return torch.autograd.grad(F.conv2d(w.new_ones(1, 3, 5, 4), w).sum(), w)


def killed():
    F.conv2d(drawn(1, 1, 2, 2), drawn(1, 1, 1, 1))
    os._exit(0)


def in_children():
    context = multiprocessing.get_context("fork")
    for target in (growing, killed):
        (child := context.Process(target=target)).start()
        child.join()


def planted():
    """The stand-in fails on these shapes."""
    step(F.conv2d, drawn(7, 2, 6, 6), drawn(3, 2, 1, 1))
    for _ in range(3):
        step(F.conv2d, drawn(11, 2, 6, 6), drawn(3, 2, 1, 1))
    try:
        step(F.conv2d, drawn(13, 2, 6, 6), drawn(3, 2, 1, 1))
    except RuntimeError as error:
        print(error)
    for mask in (None, drawn(10, 10)):
        attend = partial(F.scaled_dot_product_attention, attn_mask=mask)
        step(attend, *drawn(7, 10, 3, 2, 8).permute(2, 0, 3, 1, 4))
    nn.BatchNorm1d(2)(drawn(7, 2))
    x = drawn(1, 1, 3, dtype=torch.float16)
    x[..., -1] = 60000  # that is near an overflow, but the NaN is elsewhere
    F.conv1d(x, x[..., :1] * 0 + 1)


def compiled():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 4, 1)).to(DEVICE)
    fast = torch.compile(model, backend="inductor" if DEVICE == "cuda" else "aot_eager")
    for _ in range(3):
        step(fast, drawn(2, 3, 10, 10))


def in_a_graph():
    x, w = drawn(2, 3, 12, 12), drawn(4, 3, 3, 3)
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            F.conv2d(x, w)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = F.conv2d(x, w)
    graph.replay()
    seen.update(y.cpu().numpy().tobytes())


def known_defects():
    """Of cuDNN 9.19 and PyTorch 2.11, on a Hopper GPU."""
    new, attend = partial(drawn, dtype=torch.bfloat16), F.scaled_dot_product_attention
    for shift in (0, 0, 32):  # the logits sink only after the first call
        q, k, v = (new(2, 4, 576, 64) for _ in range(3))
        q[..., 0], k[..., 0] = -shift, shift
        step(attend, q, k, v)
    qkv = [new(2, 4, 96, 64) for _ in range(3)]
    step(attend, *qkv)
    step(attend, *qkv, dy=new(2, 96, 4, 64).transpose(1, 2))
    ctc([12, 12], [1, 1, 4], [3, 0])
    lstm = nn.LSTM(8, 40, device=DEVICE, dtype=torch.float16)
    step(lambda x: lstm(x)[0], drawn(4, 8, 8, dtype=torch.float16))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    for name in sys.argv[1:]:
        globals()[name]() if name.isidentifier() else None
    print(torch.rand(1, device=DEVICE).item(), *[seen.hexdigest()] * (DEVICE == "cpu"))
    sys.exit(int(sys.argv[-1]) if sys.argv[-1].isdecimal() else 0)
