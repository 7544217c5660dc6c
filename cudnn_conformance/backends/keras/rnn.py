"""Keras's LSTM and GRU, called eagerly."""

from functools import lru_cache
from typing import Any

import keras
import numpy as np

from ...cases import Tensors
from ...keras_layers.case import KerasRnn
from ...keras_layers.criteria import Mask
from ..common import CACHED_CASES, Passes


def run(case: KerasRnn, inputs: Tensors) -> Passes:
    upload, download = keras.ops.convert_to_tensor, keras.ops.convert_to_numpy
    layer = layer_of(case)
    layer.set_weights(weights_of(inputs))
    y, *states = layer(
        upload(np.ascontiguousarray(inputs["x"].swapaxes(0, 1))),
        initial_state=[upload(inputs[name][0]) for name in case.state_shapes("h0", "c0")],
        mask=None if case.mask is Mask.NONE else upload(case.live.T.copy()),
        training=True,
    )

    def fetch() -> Tensors:
        named = zip(case.state_shapes("hn", "cn"), states, strict=True)
        return {"y": download(y).swapaxes(0, 1), **{name: download(s)[None] for name, s in named}}

    yield fetch


@lru_cache(maxsize=CACHED_CASES)
def layer_of(case: KerasRnn) -> Any:
    # The weights are overwritten, and random ones would cost a compilation each.
    zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
    layer = getattr(keras.layers, case.kind)(**case.config, **zeros, seed=0)
    layer.build((case.n, case.t, case.c))
    return layer


def weights_of(inputs: Tensors) -> list[np.ndarray]:
    biases = [inputs[name] for name in ("b_ih_0", "b_hh_0") if name in inputs]
    bias = [np.stack(biases)] if len(biases) == 2 else biases
    return [inputs["w_ih_0"].T.copy(), inputs["w_hh_0"].T.copy(), *bias]
