"""What keeps a recurrent layer off cuDNN, by the source of Keras 3.16."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

Config = Mapping[str, Any]  # a layer's arguments; those left out have Keras's defaults

KERAS_VERSION = "3.16"
CUDNN_LAYERS = ("LSTM", "GRU")
OTHER_LAYERS = {
    "SimpleRNN": "use LSTM or GRU",
    "RNN": "replace an LSTMCell or a GRUCell with the layer LSTM or GRU",
    **{f"ConvLSTM{rank}D": "none; its convolutions can still reach cuDNN" for rank in (1, 2, 3)},
}
ACTIVATIONS = {"activation": "tanh", "recurrent_activation": "sigmoid"}
FLAGS = {"unroll": False, "use_bias": True, "reset_after": True}
RIGHT_PAD = "pad at the end, and leave no sequence empty"


class KerasBackend(StrEnum):
    TORCH = "torch"
    TENSORFLOW = "tensorflow"
    JAX = "jax"


class Mask(Enum):
    NONE = auto()
    RIGHT_PADDED = auto()
    IRREGULAR = auto()
    # A saved model holds no data and no custom code, so it can tell only this much.
    PRESENT = auto()
    POSSIBLE = auto()


@dataclass(frozen=True)
class Obstacle:
    reason: str
    fix: str
    certain: bool = True


def obstacles(kind: str, config: Config, mask: Mask, backend: str) -> list[Obstacle]:
    """Empty if a layer of the class `kind` reaches cuDNN on a GPU."""
    if kind in OTHER_LAYERS:
        return [Obstacle(f"Keras never gives {kind} to cuDNN's RNN", OTHER_LAYERS[kind])]
    return [
        *argument_obstacles(config),
        *mask_obstacles(mask, backend),
        *backend_obstacles(kind, compute_dtype(config), backend),
    ]


def argument_obstacles(config: Config) -> Iterator[Obstacle]:
    if not config.get("use_cudnn", "auto"):
        yield Obstacle("use_cudnn is False", 'set use_cudnn="auto"')
    for argument, needed in ACTIVATIONS.items():
        if (given := function_name(config.get(argument, needed))) != needed:
            yield Obstacle(f"{argument} is {given}, not {needed}", f'set {argument}="{needed}"')
    if config.get("recurrent_dropout"):
        yield Obstacle("recurrent_dropout is above 0", "use dropout, which cuDNN's path allows")
    for flag, wanted in FLAGS.items():
        if bool(config.get(flag, wanted)) != wanted:
            yield Obstacle(f"{flag} is {not wanted}", f"set {flag}={wanted}")


def mask_obstacles(mask: Mask, backend: str) -> Iterator[Obstacle]:
    if mask is Mask.NONE:
        return
    if backend != KerasBackend.TENSORFLOW:
        reason = f"Keras on {backend} gives cuDNN no layer that has a mask"
        fix = "drop the mask, and batch sequences of one length together"
        yield Obstacle(reason, fix, certain=mask is not Mask.POSSIBLE)
    elif mask is Mask.IRREGULAR:
        yield Obstacle("the mask is not right-padded", RIGHT_PAD)
    elif mask is not Mask.RIGHT_PADDED:
        reason = "a mask that is not right-padded falls back, or raises in a tf.function"
        yield Obstacle(reason, RIGHT_PAD, certain=False)


def backend_obstacles(kind: str, dtype: str, backend: str) -> Iterator[Obstacle]:
    if backend == KerasBackend.JAX and kind == "GRU":
        yield Obstacle("Keras on jax gives cuDNN no GRU", "use LSTM, or another backend")
    elif backend == KerasBackend.JAX and dtype != "float32":
        reason = f"JAX's cuDNN LSTM is for float32 alone, and Keras hands it {dtype} unchecked"
        yield Obstacle(reason, 'set dtype="float32"', certain=False)
    elif backend == KerasBackend.TORCH and dtype == "bfloat16":
        reason = "bfloat16 needs PyTorch built with cuDNN 9.13 or later, and Ampere or later"
        yield Obstacle(reason, "use float16 or float32", certain=False)


def reverses_outputs(kind: str, config: Config, backend: str) -> bool:
    """A bug: on cuDNN, such a layer returns its steps in the opposite order to every other path."""
    backward_sequence = config.get("go_backwards") and config.get("return_sequences")
    return backend == KerasBackend.JAX and kind == "LSTM" and bool(backward_sequence)


def function_name(function: Any) -> str:
    """Keras saves its activations by name, and any other function as an object."""
    if not isinstance(function, Mapping):
        return str(function)
    name = function["config"] if function["class_name"] == "function" else function["class_name"]
    return str(name) if function.get("module") == "keras.ops" else f"a custom {name}"


def compute_dtype(config: Config) -> str:
    policy = config.get("dtype") or "float32"
    name = policy["config"].get("name", "float32") if isinstance(policy, Mapping) else policy
    return str(name).removeprefix("mixed_")
