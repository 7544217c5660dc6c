"""Attention in TensorFlow, which has no path to cuDNN's: products and a softmax."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ...cases import Tensors
from ...ops.attention.case import Attention
from ..attention import check_logits_fit, in_range, with_its_dropout_mask
from ..common import Passes
from .programs import Named, run_program


def run(case: Attention, inputs: Tensors) -> Passes:
    check_logits_fit(case, "TensorFlow's attention")
    return with_its_dropout_mask(case, inputs, partial(run_program, case, attention_program))


def attention_program(case: Attention, dy: Tensor, **inputs: Tensor) -> Iterator[Named]:
    """In a half type, a logit near 120 would keep no digit of what tells the keys apart."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
    wide = {name: tf.cast(t, case.precision.accumulator.name) for name, t in inputs.items()}
    sources = {f"d{name}": wide[name] for name in case.gradient_passes["bwd"]}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = attend(case, **wide)
    yield {"y": y}
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield tape.gradient(y, sources, tf.cast(dy, y.dtype))


def attend(
    case: Attention,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    groups = (case.n, case.kvheads, case.group * case.q, -1)
    logits = tf.matmul(tf.reshape(q, groups), k, transpose_b=True)
    logits = case.factor * tf.reshape(logits, (case.n, case.heads, case.q, case.kv))
    allowed = in_range(case, tf.constant, tf.constant(np.arange(case.kv)))
    logits = logits if bias is None else logits + bias
    allowed = allowed if mask is None else allowed & (mask > 0)
    weights = tf.nn.softmax(tf.where(allowed, logits, tf.constant(-math.inf, logits.dtype)))
    if case.dropout:
        weights = tf.nn.experimental.stateless_dropout(weights, case.dropout, seed=(0, 0))
    y = tf.reshape(tf.matmul(tf.reshape(weights, groups), v), case.upstream_shapes["dy"])
    return y * tf.constant(case.is_live, y.dtype)
