"""Keras's MultiHeadAttention, called eagerly."""

from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import keras
import numpy as np

from ...cases import Tensors
from ...keras_layers.attention import KerasAttention
from ..common import CACHED_CASES, Passes, Repeatable
from . import attention_overrides


def run(case: KerasAttention, inputs: Tensors) -> Passes:
    passes = Repeatable(partial(launched, case, inputs), lambda: None)
    if keras.backend.backend() == "torch":
        passes.by_default = import_module("..torch.attention", __package__).prefers_cudnn()
    return passes


def launched(case: KerasAttention, inputs: Tensors) -> Passes:
    def upload(name: str) -> Any:
        by_position = inputs[name].swapaxes(1, 2)
        return keras.ops.convert_to_tensor(by_position.reshape(case.n, -1, case.heads * case.d))

    results = layer_of(case)(
        query=upload("q"),
        key=upload("k"),
        value=upload("v"),
        attention_mask=keras.ops.convert_to_tensor(inputs["mask"][:, 0]) if case.mask else None,
        use_causal_mask=case.causal,
        return_attention_scores=case.returns_scores,
        training=False,  # a layer with dropout leaves the fused path even so
    )

    def fetch() -> Tensors:
        y = keras.ops.cast(results[0] if case.returns_scores else results, "float32")
        by_head = keras.ops.convert_to_numpy(y).reshape(case.n, case.q, case.heads, -1)
        return {"y": case.storage("y").rounded(by_head.swapaxes(1, 2))}

    yield fetch


@lru_cache(maxsize=CACHED_CASES)
def layer_of(case: KerasAttention) -> Any:
    layer = keras.layers.MultiHeadAttention(
        **case.config | attention_overrides, use_bias=False, kernel_initializer="zeros", seed=0
    )
    width = case.heads * case.d
    layer.build((case.n, case.q, width), (case.n, case.kv, width))
    layer.set_weights([np.eye(width, dtype=np.float32).reshape(w.shape) for w in layer.weights])
    return layer
