"""The remedies that change a JAX program, as in `in_torch`."""

import os
from typing import Any

import jax
import numpy as np
from jax import lax

from .programs import Program, Way, report


def device_for(way: Way) -> Any:
    return jax.default_device(jax.devices("cpu" if way is Way.RIGHT else None)[0])


def dilated_input(way: Way) -> list[Any]:
    rng, padding = np.random.default_rng(0), [(0, 0), (1, 1)]
    x, w = (rng.standard_normal(shape, np.float32) for shape in ((1, 1, 3, 1), (1, 1, 2, 3)))

    def convolved(x: Any, w: Any) -> Any:
        spread = lax.pad(x, np.float32(0), [(0, 0, 0), (0, 0, 0), (0, 0, 1), (0, 0, 0)])
        return lax.conv_general_dilated(lax.optimization_barrier(spread), w, (1, 1), padding)

    if way is Way.RIGHT:  # XLA's compiler for CPUs aborts too
        spread = np.insert(x.ravel(), [1, 2], 0)
        return [np.correlate(spread, w[0, 0, :, 1]).reshape(1, 1, 4, 1)]
    return [jax.jit(convolved)(x, w)]


def backwards(way: Way) -> list[Any]:
    os.environ["KERAS_BACKEND"] = "jax"
    import keras

    rng, use_cudnn = np.random.default_rng(0), "auto" if way is Way.MET else False
    layer = keras.layers.LSTM(8, go_backwards=True, return_sequences=True, use_cudnn=use_cudnn)
    with device_for(way):
        layer.build((2, 5, 4))
        layer.set_weights([rng.standard_normal(w.shape, np.float32) for w in layer.get_weights()])
        return [layer(rng.standard_normal((2, 5, 4), np.float32))]


PROGRAMS = {
    "xla-swaps-dilated-operands": Program(dilated_input, faults=True),
    "keras-jax-lstm-go-backwards": Program(backwards),
}

if __name__ == "__main__":
    report(PROGRAMS, np.asarray)
