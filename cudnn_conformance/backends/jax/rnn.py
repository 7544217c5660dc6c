"""Recurrent networks in JAX: cuDNN's LSTM where JAX offers it, and `lax.scan` elsewhere."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import rnn as cudnn_rnn

from ...cases import Tensors
from ...ops.rnn.case import Rnn
from ...ops.rnn.weights import packed
from ..common import Passes, Repeatable, Unsupported, rearranged
from ..rnn import with_its_dropout_mask
from .programs import Named, differentiate, on_gpu, precision_of

State = tuple[Array, Array]


def run(case: Rnn, inputs: Tensors) -> Passes:
    if is_offered(case):
        return with_its_dropout_mask(case, partial(in_cudnn, case, inputs))
    if case.dropout:
        raise Unsupported("JAX has dropout between layers only in cuDNN's LSTM")
    return differentiate(case, inputs, forward, uses_cudnn=False)


def in_cudnn(case: Rnn, inputs: Tensors) -> Repeatable:
    passes = differentiate(case, steps_and_batch_swapped(inputs), cudnn_lstm, uses_cudnn=True)
    return rearranged(passes, steps_and_batch_swapped)


def is_offered(case: Rnn) -> bool:
    return case.mode == "lstm" and case.dtype in ("fp32", "tf32") and not case.proj and on_gpu()


def steps_and_batch_swapped(tensors: Tensors) -> Tensors:
    """JAX's LSTM is batch first, and misreads a tensor that is transposed in the same program."""
    sequences = ("x", "y", "dx", "dy")
    return {name: t.swapaxes(0, 1) if name in sequences else t for name, t in tensors.items()}


def cudnn_lstm(case: Rnn, x: Array, h0: Array, c0: Array, **weights: Array) -> Named:
    lengths = np.array(case.lengths, np.int32)
    settings = (case.c, case.h, case.layers, case.dropout, case.bidir, precision_of(case))
    y, hn, cn = cudnn_rnn.lstm(x, h0, c0, packed(case, weights, jnp), lengths, *settings)
    return {"y": y, "hn": hn, "cn": cn}


def forward(case: Rnn, x: Array, h0: Array, c0: Array | None = None, **weights: Array) -> Named:
    """Computed in the accumulator's type: a scan would sum weight gradients in a half type."""
    x, h0, c0, weights = jax.tree.map(
        lambda tensor: tensor.astype(case.precision.accumulator.name), (x, h0, c0, weights)
    )
    live = case.live[..., None]
    # Both directions share one scan, which halves the time to compile.
    orders = [slice(None), slice(None, None, -1)][: case.directions]
    lives = jnp.asarray(np.stack([live[order] for order in orders]))
    kinds = {name[:4] for name in weights}
    finals = []
    for first in range(0, case.sweeps, case.directions):
        own = range(first, first + case.directions)
        w = {kind: jnp.stack([weights[f"{kind}_{s}"] for s in own]) for kind in kinds}
        initial = tuple(state[first : own.stop] for state in (h0, h0 if c0 is None else c0))
        xs = jnp.stack([x[order] for order in orders])
        final, ys = jax.vmap(partial(sweep, case))(w, initial, xs, lives)
        x = jnp.concatenate([y[order] for y, order in zip(ys, orders, strict=True)], axis=2)
        finals.append(final)
    hn, cn = map(jnp.concatenate, zip(*finals, strict=True))
    outputs = {"y": x, "hn": hn} if c0 is None else {"y": x, "hn": hn, "cn": cn}
    return {name: tensor.astype(case.precision.storage.name) for name, tensor in outputs.items()}


def sweep(case: Rnn, w: Named, initial: State, x: Array, live: Array) -> tuple[State, Array]:
    from_x = dense(case, x, w["w_ih"]) + w.get("b_ih", 0)
    # Each value that a step saved for its gradient would be one more kernel to compile.
    recomputed = jax.checkpoint(partial(step, case, w), prevent_cse=False)
    return lax.scan(recomputed, initial, (from_x, live))


def step(case: Rnn, w: Named, state: State, now: tuple[Array, Array]) -> tuple[State, Array]:
    (h, c), (from_x, live) = state, now
    from_h = dense(case, h, w["w_hh"]) + w.get("b_hh", 0)
    if case.mode == "lstm":
        i, f, g, o = jnp.split(from_x + from_h, 4, axis=1)
        c = jnp.where(live, jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g), c)
        new_h = jax.nn.sigmoid(o) * jnp.tanh(c)
    elif case.mode == "gru":
        (xr, xz, xn), (hr, hz, hn) = jnp.split(from_x, 3, axis=1), jnp.split(from_h, 3, axis=1)
        z = jax.nn.sigmoid(xz + hz)
        new_h = (1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h
    else:
        new_h = (jnp.tanh if case.mode == "tanh" else jax.nn.relu)(from_x + from_h)
    if case.proj:
        new_h = dense(case, new_h, w["w_hr"])
    return (jnp.where(live, new_h, h), c), jnp.where(live, new_h, 0)


def dense(case: Rnn, x: Array, w: Array) -> Array:
    return jnp.matmul(x, w.T, precision=precision_of(case))
