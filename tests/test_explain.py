"""`explain`, on models that Keras saved and on files that are not models."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from cudnn_conformance.cli.explain import explain
from cudnn_conformance.keras_layers.archive import MAX_CONFIG_BYTES, MAX_DEPTH
from tests.runs import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras warns of every mask that it drops

app = typer.Typer()
app.command()(explain)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def keras():
    pytest.importorskip("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "KERAS_BACKEND", "torch")
        return pytest.importorskip("keras")


@pytest.fixture
def explained(tmp_path):
    def save_and_explain(model, *options):
        model.save(tmp_path / "model.keras")
        result = invoke(tmp_path / "model.keras", *options)
        assert result.exit_code == 0, result.output
        return result.output

    return save_and_explain


def stack(keras, *layers, shape=(5, 2), name=None):
    return keras.Sequential([keras.Input(shape), *layers], name=name)


def archive(path, config):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("config.json", config)
    return path


def lone_lstm(**config):
    layer = {"module": "keras.layers", "class_name": "LSTM", "config": {"name": "a", **config}}
    return json.dumps({"class_name": "Sequential", "config": {"layers": [layer]}})


def test_each_layer_gets_its_reasons_and_fixes(keras, explained):
    L = keras.layers
    model = stack(
        keras,
        L.LSTM(2, dropout=0.5, activation=keras.ops.tanh, return_sequences=True, name="fast"),
        L.LSTM(2, activation="relu", unroll=True, return_sequences=True, name="slow"),
        L.GRU(2, name="gated"),
    )
    assert explained(model).splitlines()[:-2] == [
        "fast (LSTM)",
        "  torch, tensorflow, jax: on cuDNN",
        "",
        "slow (LSTM)",
        "  torch, tensorflow, jax: off cuDNN",
        '    activation is relu, not tanh. Fix: set activation="tanh"',
        "    unroll is True. Fix: set unroll=False",
        "",
        "gated (GRU)",
        "  torch, tensorflow: on cuDNN",
        "  jax: off cuDNN",
        "    Keras on jax gives cuDNN no GRU. Fix: use LSTM, or another backend",
    ]


@pytest.mark.parametrize(
    ("options", "backend", "reason"),
    [
        ({"recurrent_activation": "hard_sigmoid"}, "torch", "recurrent_activation is hard_sigmoid"),
        ({"activation": lambda x: x}, "torch", "activation is a custom"),
        ({"recurrent_dropout": 0.2}, "tensorflow", "recurrent_dropout is above 0"),
        ({"use_bias": False}, "tensorflow", "use_bias is False"),
        ({"reset_after": False}, "torch", "reset_after is False"),
        ({"dtype": "mixed_bfloat16"}, "torch", "bfloat16 needs PyTorch built with cuDNN 9.13"),
    ],
)
def test_a_criterion_is_named(keras, explained, options, backend, reason):
    output = explained(stack(keras, keras.layers.GRU(2, **options)), "--backend", backend)
    assert output.splitlines()[1].startswith(f"  {backend}: ")
    assert output.splitlines()[2].startswith(f"    {reason}")


def test_a_half_type_matters_to_jax_alone(keras, explained):
    output = explained(stack(keras, keras.layers.LSTM(2, dtype="mixed_float16")))
    assert "torch, tensorflow: on cuDNN\n  jax: on cuDNN, with conditions" in output


def test_layers_are_found_inside_wrappers_and_models(keras, explained):
    L = keras.layers
    backward = L.GRU(2, use_bias=False, go_backwards=True, name="back")
    both = L.Bidirectional(L.GRU(2, name="g"), backward_layer=backward, name="both")
    each = L.TimeDistributed(stack(keras, both, name="inner"), name="each")
    x = keras.Input((3, 5, 2))
    y = each(x)
    ends = [L.SimpleRNN(2)(y), L.RNN(L.LSTMCell(2))(y), L.ConvLSTM1D(2, 1)(x)]
    output = explained(keras.Model(x, ends), "--backend", "torch")
    assert "each/inner/both/forward_g (GRU)\n  torch: on cuDNN\n" in output
    assert "each/inner/both/back (GRU)\n  torch: off cuDNN\n    use_bias is False" in output
    for kind in ("SimpleRNN", "RNN", "ConvLSTM1D"):
        assert f"({kind})\n  torch: off cuDNN\n    Keras never gives {kind} to" in output


@pytest.mark.parametrize(("dropout", "warned"), [(0.0, False), (0.1, True)])
def test_the_reversed_outputs_on_jax_spare_a_fused_pair(keras, explained, dropout, warned):
    pair = keras.layers.Bidirectional(keras.layers.LSTM(2, return_sequences=True, dropout=dropout))
    assert explained(stack(keras, pair)).count("in the wrong order") == warned


def functional(keras, layer):
    x = keras.Input((5, 2))
    return keras.Model(x, layer(x))


def shared_dense(keras, x, last):
    dense = keras.layers.Dense(2)
    return keras.layers.Add()([keras.layers.Dense(2)(dense(x))[:, 0], last(dense(x * 2))])


# Each leads from a masked tensor to the layer `last`.
ROUTES = {
    "direct": lambda k, x, last: last(x),
    "dense": lambda k, x, last: last(k.layers.SpatialDropout1D(0.1)(k.layers.Dense(2)(x))),
    "conv": lambda k, x, last: last(k.layers.Conv1D(2, 1)(x)),
    "op": lambda k, x, last: last(x * 2),
    "masking": lambda k, x, last: last(k.layers.Masking()(x * 2)),
    "explicit": lambda k, x, last: last(x * 2, mask=k.ops.any(x, axis=-1)),
    "state": lambda k, x, last: last(x, initial_state=[x[:, 0], x[:, 1]]),
    "rnn": lambda k, x, last: last(k.layers.GRU(2, return_sequences=True)(x)),
    "distributed": lambda k, x, last: last(k.layers.TimeDistributed(k.layers.Dense(2))(x)),
    "add": lambda k, x, last: last(k.layers.Add()([x, x])),
    "multiply-one": lambda k, x, last: last(k.layers.Multiply()([x, x * 2])),
    "concatenate-one": lambda k, x, last: last(k.layers.Concatenate()([x * 2, x])),
    "attention": lambda k, x, last: last(k.layers.GroupQueryAttention(2, 1, 1)(x, x)),
    "through-model": lambda k, x, last: last(functional(k, k.layers.Dense(2))(x)),
    "into-model": lambda k, x, last: functional(k, last)(x),
    "into-sequential": lambda k, x, last: k.Sequential([last])(x),
    "shared": shared_dense,
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_mask_is_reported_where_keras_delivers_one(keras, explained, monkeypatch, route):
    tokens, last = keras.Input((5,), dtype="int32"), keras.layers.LSTM(2, name="last")
    embedded = keras.layers.Embedding(9, 2, mask_zero=True)(tokens)
    model = keras.Model(tokens, ROUTES[route](keras, embedded, last))
    output = explained(model)

    masks, inner_loop = [], keras.layers.LSTM.inner_loop

    def spy(self, sequences, initial_state, mask, training):
        masks.append(mask)
        return inner_loop(self, sequences, initial_state, mask, training)

    monkeypatch.setattr(keras.layers.LSTM, "inner_loop", spy)
    model(np.ones((1, 5), "int32"))
    assert ("last (LSTM), with a mask from" in output) == (masks[0] is not None)


def test_a_mask_costs_torch_and_jax_the_fast_path(keras, explained):
    output = explained(stack(keras, keras.layers.Masking(name="zeros"), keras.layers.LSTM(2)))
    assert "with a mask from zeros\n  torch: off cuDNN\n" in output
    assert "  tensorflow: on cuDNN, with conditions\n    a mask that is not right-padded" in output
    assert "  jax: off cuDNN\n" in output


def test_code_that_is_not_in_the_file_is_admitted(keras, explained):
    class Hidden(keras.Model):
        def call(self, x):
            return x

    class Block(keras.layers.Layer):
        def call(self, x):
            return x

    assert explained(Hidden()).startswith("The model is subclassed (Hidden)")
    L = keras.layers
    output = explained(stack(keras, L.Masking(name="zeros"), Block(name="block"), L.LSTM(2)))
    assert "perhaps with a mask from zeros\n  torch: on cuDNN, with conditions" in output
    assert "block is subclassed (Block)" in output


def test_a_model_without_recurrent_layers(keras, explained):
    assert explained(stack(keras, keras.layers.Dense(2))) == "The model has no recurrent layer.\n"


def test_use_cudnn_counts_if_the_config_has_it(tmp_path):
    output = invoke(archive(tmp_path / "m.keras", lone_lstm(use_cudnn=False))).output
    assert "off cuDNN\n    use_cudnn is False" in output


def test_names_stay_plain_text(tmp_path):
    output = invoke(archive(tmp_path / "m.keras", lone_lstm(name="[red]é\x1b[2J\n"))).output
    assert output.startswith("[red]é\\x1b[2J\\n (LSTM)\n")


def test_no_framework_is_imported(tmp_path):
    script = (
        "import pathlib, sys; from cudnn_conformance.cli.explain import explain;"
        "explain(pathlib.Path(sys.argv[1]));"
        "sys.exit(bool({'keras', 'torch', 'tensorflow', 'jax'} & sys.modules.keys()))"
    )
    model = archive(tmp_path / "m.keras", lone_lstm())
    subprocess.run([sys.executable, "-c", script, model], cwd=ROOT, check=True)


BAD_FILES = {
    "No such file": lambda path: None,
    "Is a directory": lambda path: path.mkdir(),
    "HDF5": lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n"),
    "not a zip file": lambda path: path.write_text("text"),
    "holds no config.json": lambda path: zipfile.ZipFile(path, "w").close(),
    "damaged: Expecting": lambda path: archive(path, '{"config": '),
    "damaged: 'utf-8'": lambda path: archive(path, b'{"\xff": 1}'),
    "limit of 32 MiB": lambda path: archive(path, " " * (MAX_CONFIG_BYTES + 1)),
    "limit is 100 levels": lambda path: archive(
        path, "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1)
    ),
    "nested too deeply": lambda path: archive(path, "[" * 10**6),
    "does not describe": lambda path: archive(path, "[]"),
    "a Keras 3 model": lambda path: archive(path, lone_lstm(activation={})),
}


@pytest.mark.parametrize("complaint", BAD_FILES)
def test_bad_input_gets_one_line(tmp_path, complaint):
    BAD_FILES[complaint](tmp_path / "m.keras")
    result = invoke(tmp_path / "m.keras")
    (line,) = result.output.splitlines()
    assert result.exit_code == 2
    assert complaint in line
