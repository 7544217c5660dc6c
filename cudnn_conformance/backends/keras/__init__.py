"""Keras, on top of another backend, in a worker of its own."""

import os
from importlib import import_module

import numpy as np

from .. import BACKENDS
from ..common import Settings

attention_overrides: dict[str, str] = {}


def start(settings: Settings) -> str:
    version: str = import_module(BACKENDS[settings.backend].module).start(settings)
    restore_defaults(settings.backend)
    if settings.device == "cpu" and settings.backend != "jax":
        # Their CPU kernels accumulate in half types: compute in fp32 and round once.
        attention_overrides["dtype"] = "float32"
    # Keras reads these once, on import.
    os.environ["KERAS_BACKEND"] = settings.backend
    os.environ["KERAS_TORCH_DEVICE"] = "cuda" if settings.device == "gpu" else "cpu"
    import keras

    if settings.device == "gpu":  # frameworks load cuDNN on first use
        x, w = np.ones((1, 8, 8, 4), np.float32), np.ones((3, 3, 4, 4), np.float32)
        keras.ops.convert_to_numpy(keras.ops.conv(x, w, data_format="channels_last"))
    return version


def restore_defaults(backend: str) -> None:
    """Undo the settings of the op suites that Keras was not written for."""
    if backend == "jax":
        import_module("jax").config.update("jax_enable_x64", False)
    if backend == "tensorflow":
        import_module("tensorflow").config.set_soft_device_placement(True)
