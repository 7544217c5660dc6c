from typing import Any

import pytest

from cudnn_conformance.checks.keras_dispatch import DispatchCheck
from cudnn_conformance.keras_layers.attention import KerasAttention
from cudnn_conformance.keras_layers.case import VANISHING_RATE, KerasRnn
from cudnn_conformance.keras_layers.criteria import Mask
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.attention import attention
from reference.keras_rnn import keras_rnn

VARIATIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "activation": {"activation": "relu"},
    "recurrent-activation": {"recurrent_activation": "hard_sigmoid"},
    "dropout": {"input_dropout": VANISHING_RATE},
    "recurrent-dropout": {"recurrent_dropout": VANISHING_RATE},
    "unroll": {"unroll": True},
    "no-bias": {"nobias": True},
    "use-cudnn-false": {"use_cudnn": False},
    "right-padded-mask": {"mask": Mask.RIGHT_PADDED},
    "irregular-mask": {"mask": Mask.IRREGULAR},
    "go-backwards": {"go_backwards": True},
}
LAYERS = {"lstm": VARIATIONS, "gru": VARIATIONS | {"reset-before": {"reset_after": False}}}
CHECKS = [
    DispatchCheck(KerasRnn(mode=mode, variation=name, n=3, t=5, c=8, h=16, **options), keras_rnn)
    for mode, variations in LAYERS.items()
    for name, options in variations.items()
]

USUAL_ATTENTION: dict[str, Any] = {"n": 2, "heads": 2, "q": 40, "kv": 72, "d": 64, "dtype": "bf16"}
ATTENTIONS: dict[str, dict[str, Any]] = {
    "default": {"dtype": "tf32"},
    "bfloat16": {},
    "float16-causal": {"dtype": "fp16", "causal": True},
    "mask": {"mask": (2, 1)},
    "float16-mask": {"dtype": "fp16", "mask": (2, 1)},
    "dropout": {"dropout_rate": 0.1},
    "scores": {"returns_scores": True},
    "odd-key-dim": {"d": 4, "mask": (2, 1)},
}
CHECKS += [
    DispatchCheck(KerasAttention(variation=name, **USUAL_ATTENTION | options), attention)
    for name, options in ATTENTIONS.items()
]


@pytest.mark.conformance(checks=CHECKS)
def test_dispatch(record: Record) -> None:
    """A Keras layer reaches cuDNN just when it meets the criteria, and is right either way."""
    assert_conforms(record)
