"""Keras's MultiHeadAttention as a case, and what keeps it off cuDNN, by Keras 3.16's source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..numerics import Fill
from ..ops.attention.case import Attention
from .criteria import KerasBackend

POLICIES = {"tf32": "float32", "fp16": "mixed_float16", "bf16": "mixed_bfloat16"}


@dataclass(frozen=True, kw_only=True)
class KerasAttention(Attention):
    """The forward pass of a layer whose projections change nothing."""

    # Off the fused paths, Keras rounds the logits to the layer's type, so they must stay small.
    fills = (Fill.REAL,)
    logit_deviation = 0.25
    optional_results = ("y_infer", "dq", "dk", "dv")

    variation: str
    layout: str = "bshd"
    dropout_rate: float = 0.0
    returns_scores: bool = False

    @cached_property
    def id(self) -> str:
        return f"mha-{self.variation}"

    @property
    def gradient_passes(self) -> dict[str, tuple[str, ...]]:
        return {}

    @property
    def config(self) -> dict[str, Any]:
        """The layer's arguments."""
        sizes = {"num_heads": self.heads, "key_dim": self.d, "dtype": POLICIES[self.dtype]}
        return sizes | {"dropout": self.dropout_rate}

    def obstacles(self, backend: str, is_frameworks_default: bool | None) -> Iterator[str]:
        if backend == KerasBackend.TENSORFLOW:
            yield "TensorFlow has no path to cuDNN's attention"
            return
        if not self.precision.is_half:
            yield "cuDNN's attention takes only float16 and bfloat16"
        if self.dropout_rate or self.returns_scores:
            yield "with dropout, or to return the scores, Keras computes attention step by step"
        if self.d % 8:
            yield "key_dim is no multiple of 8"
        if backend == KerasBackend.TORCH and not self.mask:
            yield "without a mask, Keras on torch takes PyTorch's FlashAttention"
        elif backend == KerasBackend.TORCH and not is_frameworks_default:
            yield "PyTorch does not choose cuDNN's attention on this GPU and this cuDNN"
