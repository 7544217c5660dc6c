"""Attention in JAX, by `jax.nn.dot_product_attention`. On a GPU it is asked for cuDNN."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...cases import Tensors
from ...cases.views import is_without_cudnn
from ...ops.attention.case import Attention
from ..attention import check_logits_fit, in_range, is_plain_causal
from ..common import NoBackwardPass, Passes, Repeatable, Unsupported, rearranged
from .programs import Named, differentiate, on_gpu

# Called alone, JAX's forward is the one for inference.
RENAMED = {"y": "y_infer", "y_training": "y"}
# cuDNN builds these kernels while XLA compiles, and a kept program would spare it that.
in_cudnn = partial(differentiate, uses_cudnn=True, is_kept=False)


def run(case: Attention, inputs: Tensors) -> Passes:
    if case.dropout or case.d != case.dv:
        raise Unsupported("JAX's attention has no dropout, and one head size")
    if case.dtype == "fp64":
        raise Unsupported("JAX's attention takes its softmax in fp32")
    if not on_gpu() or is_without_cudnn(inputs):
        check_logits_fit(case, "XLA's own attention")
        return differentiate(case, inputs, by_xla, uses_cudnn=False)
    # XLA would report this refusal of NVIDIA's frontend as an internal error.
    if case.window and not case.causalend and case.q > case.kv and not case.ragged:
        raise Unsupported("cuDNN has no window for more queries than keys")
    try:
        passes = in_cudnn(case, inputs, by_cudnn)
    except NotImplementedError as why:  # such as an odd length, which only training refuses
        passes = inference_alone(case, inputs, why)
    passes.by_default = False
    return rearranged(passes, lambda results: {RENAMED.get(n, n): t for n, t in results.items()})


def inference_alone(case: Attention, inputs: Tensors, why: Exception) -> Repeatable:
    try:
        forward = in_cudnn(case, inputs, for_inference, only_forward=True)
    except NotImplementedError as error:
        raise Unsupported(f"JAX does not give it to cuDNN: {error}") from None

    def launch() -> Passes:
        yield from forward
        raise NoBackwardPass(f"JAX does not give the backward one to cuDNN: {why}")

    return Repeatable(launch, forward.scratch_bytes)


def for_inference(case: Attention, **inputs: Array) -> Named:
    return {"y": attend("cudnn", case, **inputs)}


def by_xla(case: Attention, **inputs: Array) -> Named:
    """Computed in fp32 and rounded once, as the other frameworks are on a CPU."""
    wide = {name: t if t.dtype == bool else t.astype(np.float32) for name, t in inputs.items()}
    with jax.default_matmul_precision("highest"):
        return {"y": attend("xla", case, **wide).astype(inputs["q"].dtype)}


def by_cudnn(case: Attention, **inputs: Array) -> Named:
    q, others = lax.stop_gradient((inputs["q"], {n: t for n, t in inputs.items() if n != "q"}))
    training, _ = jax.vjp(partial(attend, "cudnn", case, **others), q)
    return for_inference(case, **inputs) | {"y_training": training}


def attend(
    implementation: Any,
    case: Attention,
    q: Array,
    k: Array,
    v: Array,
    bias: Array | None = None,
    mask: Array | None = None,
) -> Array:
    """JAX takes positions before heads. It aligns at the start, so the end becomes a mask."""
    swap = partial(jnp.swapaxes, axis1=1, axis2=1 if case.layout == "bshd" else 2)
    if mask is not None and mask.dtype != bool:
        bias, mask = mask, None
    options: dict[str, Any] = {"is_causal": is_plain_causal(case)}
    if not case.causalend or case.q == case.kv:
        options["local_window_size"] = (case.window - 1, 0) if case.window else None
    elif case.window or case.q > 1:
        allowed = in_range(case, jnp.asarray, jnp.arange(case.kv))
        mask = allowed if mask is None else allowed & mask
    if case.ragged:
        lengths = np.array(case.lengths, np.int32).T
        options["query_seq_lengths"], options["key_value_seq_lengths"] = lengths
    operands: Any = (*map(swap, (q, k, v)), bias, mask)
    y = jax.nn.dot_product_attention(
        *operands, scale=case.factor, implementation=implementation, **options
    )
    return swap(y)
