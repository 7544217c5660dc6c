"""One Keras layer as a case, so that the RNN suite's inputs, bounds and proof serve it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..cases import Shape
from ..ops.rnn.case import Rnn
from .criteria import Mask, obstacles

# Takes the path of dropout in training, yet drops nothing, so that values can still be judged.
VANISHING_RATE = 1e-9


@dataclass(frozen=True, kw_only=True)
class KerasRnn(Rnn):
    """The forward pass of an LSTM or a GRU, whose gates are in Keras's order."""

    has_cudnns_weights = False

    dtype: str = "tf32"  # Keras leaves TF32 on
    variation: str
    activation: str = "tanh"
    recurrent_activation: str = "sigmoid"
    input_dropout: float = 0.0
    recurrent_dropout: float = 0.0
    unroll: bool = False
    reset_after: bool = True
    go_backwards: bool = False
    use_cudnn: bool | str = "auto"
    mask: Mask = Mask.NONE

    @cached_property
    def id(self) -> str:
        return f"{self.mode}-{self.variation}"

    @property
    def kind(self) -> str:
        return self.mode.upper()

    @property
    def config(self) -> dict[str, Any]:
        """The layer's arguments."""
        names = ["activation", "recurrent_activation", "recurrent_dropout", "unroll"]
        names += ["go_backwards", "use_cudnn", *["reset_after"] * (self.mode == "gru")]
        return {name: getattr(self, name) for name in names} | {
            "units": self.h,
            "dropout": self.input_dropout,
            "use_bias": not self.nobias,
            "dtype": "float32",
            "return_sequences": True,
            "return_state": True,
            # Otherwise Keras leaves open what a masked step returns, and its paths differ.
            "zero_output_for_mask": True,
        }

    def obstacles(self, backend: str, is_frameworks_default: bool | None) -> Iterator[str]:
        return (own.reason for own in obstacles(self.kind, self.config, self.mask, backend))

    @property
    def live(self) -> np.ndarray:
        """The mask, as (step, batch)."""
        if self.mask is Mask.NONE:
            return np.ones((self.t, self.n), bool)
        right_padded = np.arange(self.t)[:, None] < np.linspace(self.t, 1, self.n).round()
        return right_padded if self.mask is Mask.RIGHT_PADDED else np.roll(right_padded, -1, axis=0)

    @property
    def weight_shapes(self) -> dict[str, Shape]:
        has_two_biases = self.mode == "gru" and self.reset_after
        shapes = super().weight_shapes
        return {name: shapes[name] for name in shapes if has_two_biases or name != "b_hh_0"}

    @property
    def upstream_shapes(self) -> dict[str, Shape]:
        return {}

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {}

    @property
    def parameters(self) -> dict[str, Any]:
        names = ("mode", "activation", "recurrent_activation", "reset_after", "go_backwards")
        return {name: getattr(self, name) for name in (*names, "live")}
