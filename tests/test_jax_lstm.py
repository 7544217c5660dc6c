"""The route to cuDNN's LSTM, with JAX's own reference LSTM standing in for cuDNN."""

import numpy as np
import pytest

from cudnn_conformance.ops import parse_case, trials_of
from reference.rnn import rnn

pytest.importorskip("jax")

from cudnn_conformance.backends.jax import rnn as recurrent


def standin(x, h0, c0, weights, lengths, c, h, layers, dropout, bidir, precision):
    unpacked = recurrent.cudnn_rnn.unpack_lstm_weights(weights, c, h, layers, bidir)
    return recurrent.cudnn_rnn.lstm_ref(x, h0, c0, *unpacked, lengths, c, h, layers, dropout, bidir)


@pytest.mark.parametrize("options", ["layers2-bidir-ragged", "nobias"])
def test_the_weights_are_packed_as_jax_unpacks_them(monkeypatch, options):
    monkeypatch.setattr(recurrent, "on_gpu", lambda: True)
    monkeypatch.setattr(recurrent.cudnn_rnn, "lstm", standin)
    case = parse_case(f"rnn-lstm-n3-t4-c5-h6-{options}-tf32")
    trial, _ = trials_of(case, rnn, 0)
    forward, backward = (fetch() for fetch in recurrent.run(case, trial.inputs))
    assert (forward | backward).keys() == trial.expected.keys()
    for name, actual in (forward | backward).items():
        assert np.all(abs(actual - trial.expected[name]) <= trial.bounds[name]), name
