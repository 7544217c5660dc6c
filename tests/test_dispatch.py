"""The dispatch checks, on Keras itself and on a worker that pretends."""

import gc
import json
import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from cudnn_conformance.backends import keras as keras_backend
from cudnn_conformance.backends.common import Settings, file_for
from cudnn_conformance.checks.base import Context
from cudnn_conformance.libcudnn.log import Call
from cudnn_conformance.plugin.planning import Planner
from cudnn_conformance.workers.messages import Execution, Fault, PassResult
from suites.test_dispatch import CHECKS
from tests.runs import ROOT

BY_NAME = {check.name: check for check in CHECKS}
ON_CPU = Context(None, seed=0, timeout=60)
ON_GPU = Context(SimpleNamespace(memory_bytes=2**30), seed=0, timeout=60)
RNN_CALL = Call("", None, "9.19.0", function="cudnnRNNForward")
ATTENTION_CALL = Call("", 9, "9.19.0", graph=("SDPA_FWD",))


def worker_of(backend, run):
    return SimpleNamespace(backend=SimpleNamespace(name=backend), run=lambda job, timeout: run(job))


def attempt(name, backend, heard, context=ON_GPU, answers_as=None):
    """With the reference's answers, or those it would give with another check's options."""
    check = BY_NAME[name]
    options = BY_NAME[answers_as or name].case.parameters

    def run(job):
        passes = []
        for index, inputs in enumerate(job.fills):
            exact = check.reference(**inputs, **options)
            answers = {name: tensor.astype("float32") for name, tensor in exact.items()}
            passes.append(PassResult(index, "fwd", answers, [RNN_CALL] * heard))
        return Execution(passes)

    judgement = check.attempt(worker_of(backend, run), context)
    return judgement.verdict, "; ".join(judgement.reasons)


@pytest.mark.parametrize(
    ("name", "backend", "heard", "verdict", "reason"),
    [
        ("lstm-default", "torch", True, "pass", ""),
        ("gru-right-padded-mask", "tensorflow", True, "pass", ""),
        ("lstm-activation", "jax", False, "fallback", "activation is relu, not tanh"),
        ("gru-reset-before", "torch", False, "fallback", "reset_after is False"),
        ("gru-irregular-mask", "tensorflow", False, "fallback", "the mask is not right-padded"),
        ("gru-unroll", "jax", False, "fallback", "unroll is True; Keras on jax gives cuDNN no GRU"),
        ("lstm-no-bias", "torch", True, "mismatch", "cuDNN was heard, although use_bias is False"),
        (
            *("lstm-dropout", "torch", False, "mismatch"),
            "cuDNN was not heard, although the layer meets every criterion",
        ),
    ],
)
def test_the_verdict_on_a_gpu_names_the_criterion(name, backend, heard, verdict, reason):
    assert attempt(name, backend, heard) == (verdict, reason)


def test_a_cpu_judges_values_alone():
    assert attempt("lstm-default", "torch", False, ON_CPU) == ("pass", "")


@pytest.mark.parametrize(
    "variation",
    [
        *("activation", "recurrent-activation", "reset-before"),
        *("right-padded-mask", "irregular-mask", "go-backwards"),
    ],
)
def test_an_ignored_option_is_a_mismatch_on_the_slow_path_too(variation):
    verdict, reason = attempt(f"gru-{variation}", "jax", False, answers_as="gru-default")
    assert verdict == "mismatch"
    assert "elements wrong" in reason


def test_a_crash_is_not_taken_for_a_fallback():
    worker = worker_of("torch", lambda job: Execution([], Fault("crash", "it died")))
    judgement = BY_NAME["lstm-default"].attempt(worker, ON_GPU)
    assert (judgement.verdict, judgement.reasons) == ("crash", ["fwd: it died"])


def test_the_checks_need_keras_and_one_of_its_backends(monkeypatch):
    pythons = {"tensorflow": {"packages": ["tensorflow", "keras"]}}
    planner = Planner(SimpleNamespace(engine=None, engines=None, pythons=pythons), [], False)
    monkeypatch.setattr("cudnn_conformance.plugin.planning.find_spec", lambda name: object())
    assert planner.can_run(CHECKS[0], "jax")
    assert not planner.can_run(CHECKS[0], "cupy")
    monkeypatch.setattr("cudnn_conformance.plugin.planning.find_spec", lambda name: None)
    assert not planner.can_run(CHECKS[0], "jax")
    assert planner.can_run(CHECKS[0], "tensorflow")


def keras_run(backend):
    """A process holds one Keras backend, so each gets its own."""
    if not (find_spec("keras") and find_spec(backend)):
        pytest.skip(f"needs keras and {backend}")
    command = [sys.executable, "-m", "tests.test_dispatch", backend]
    return json.loads(subprocess.check_output(command, cwd=ROOT, timeout=600))


def names_with(verdict, run):
    return {name for name, (given, _) in run.items() if given == verdict}


def test_the_reference_agrees_with_keras_on_torch():
    assert names_with("pass", keras_run("torch")) == BY_NAME.keys()


def test_tensorflow_calls_cudnn_as_the_criteria_say(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")  # then every processor sums in half types
    run = keras_run("tensorflow")
    fast = ("default", "dropout", "right-padded-mask", "go-backwards")
    assert names_with("pass", run) == {f"{m}-{name}" for m in ("lstm", "gru") for name in fast}
    assert names_with("mismatch", run) == set()


def test_jax_calls_cudnn_as_the_criteria_say_and_its_reversed_outputs_are_caught():
    run = keras_run("jax")
    fused = {f"mha-{name}" for name in ("bfloat16", "float16-causal", "float16-mask", "mask")}
    assert names_with("pass", run) == {"lstm-default", "lstm-dropout", *fused}
    assert names_with("mismatch", run) == {"lstm-go-backwards"}
    (reason,) = run["lstm-go-backwards"][1]
    assert reason.startswith("y ")


def pretend_cudnn_in_jax(calls):
    rnn = import_module("jax.experimental.rnn")

    def lstm(x, h0, c0, weights, lengths, *, dropout, **sizes):
        calls.append(RNN_CALL)
        unpacked = rnn.unpack_lstm_weights(weights, **sizes)
        return rnn.lstm_ref(x, h0, c0, *unpacked, lengths, dropout=dropout, **sizes)

    def attend(*tensors, implementation, **options):
        calls.extend([ATTENTION_CALL] * (implementation == "cudnn"))
        return in_xla(*tensors, implementation="xla", **options)

    nn = import_module("jax.nn")
    rnn.lstm, in_xla, nn.dot_product_attention = lstm, nn.dot_product_attention, attend
    import_module("keras.src.backend.jax.ops.nn")._can_use_flash_attention = lambda q, *_: (
        q.dtype.itemsize == 2 and q.shape[-1] % 8 == 0
    )
    import_module("keras.src.backend.jax.rnn")._is_gpu_available = lambda: True


def pretend_cudnn_in_tensorflow(calls):
    tf = import_module("tensorflow")

    def decline(**arguments):  # Keras then computes the values itself
        calls.append(RNN_CALL)
        raise tf.errors.NotFoundError(None, None, "no kernel")

    tf.raw_ops.CudnnRNNV3 = decline
    import_module("keras.src.backend.tensorflow.rnn")._is_gpu_available = lambda: True


# On torch, Keras asks each tensor for its device, and so cannot be deceived.
PRETENCES = {"torch": None, "tensorflow": pretend_cudnn_in_tensorflow, "jax": pretend_cudnn_in_jax}


def run_every_check(backend):
    keras_backend.start(Settings("cpu", backend))
    calls = []
    if pretend := PRETENCES[backend]:
        pretend(calls)

    def run(job):
        calls.clear()
        (fetch,) = file_for(keras_backend.__name__, job.case).run(job.case, job.fills[0])
        return Execution([PassResult(index, "fwd", fetch(), calls) for index in (0, 1)])

    context = ON_GPU if pretend else ON_CPU
    judged = {check.name: check.attempt(worker_of(backend, run), context) for check in CHECKS}
    return {name: (judgement.verdict, judgement.reasons) for name, judgement in judged.items()}


if __name__ == "__main__":
    gc.disable()  # it would walk the frameworks' objects again and again
    print(json.dumps(run_every_check(sys.argv[1])), flush=True)
    os._exit(0)  # their shutdown takes seconds
