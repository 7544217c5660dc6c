"""The whole networks: their reference, their judging, and their proof."""

from types import SimpleNamespace

import numpy as np
import pytest

from cudnn_conformance.backends.layers import layer_by_layer
from cudnn_conformance.numerics.fills import Fill
from cudnn_conformance.ops import make_inputs
from cudnn_conformance.ops.network.training import training_trials
from reference.network import network
from suites.cases.network import lenet, tagger
from tests.standins.backend import by_pass, solve
from tests.test_huge import judged
from tests.test_judging import in_tf32

NETWORKS = [lenet("fp64", "nchw"), tagger("fp64")]
SMOKE = ("--suite", "network", "--tier", "smoke", "-k", "lenet")


@pytest.mark.parametrize("case", NETWORKS, ids=str)
def test_the_composed_gradients_are_those_of_finite_differences(case):
    inputs, rng, step = make_inputs(case, Fill.REAL, 0), np.random.default_rng(0), 1e-6
    results = solve(case, inputs)
    for name in case.gradient_passes["bwd"]:
        direction = rng.standard_normal(inputs[name].shape)
        above, below = (
            solve(case, inputs | {name: inputs[name] + sign * step * direction})["y"]
            for sign in (1, -1)
        )
        slope = ((above - below) * inputs["dy"]).sum() / (2 * step)
        assert slope == pytest.approx((results[f"d{name}"] * direction).sum(), rel=1e-5), name


@pytest.mark.parametrize("case", [lenet("bf16", "nhwc"), tagger("bf16")], ids=str)
def test_the_loss_falls_by_far_more_than_its_bound(case):
    (trial,) = training_trials(case, network, 0)
    assert trial.expected["loss"][0] - trial.expected["loss"][-1] > 3 * trial.bounds["loss"]


@pytest.mark.parametrize("case", [lenet("fp32", "nchw"), tagger("fp32")], ids=str)
def test_layers_in_turn_pass_unless_one_of_them_computes_in_tf32(case, monkeypatch):
    def backend(sloppy):
        def op(layer, inputs):
            kernel = in_tf32 if layer == sloppy else solve
            return (tensors.copy for tensors in by_pass(layer, kernel(layer, inputs)).values())

        monkeypatch.setattr(
            "cudnn_conformance.backends.layers.file_for", lambda *_: SimpleNamespace(run=op)
        )
        return lambda case, inputs: layer_by_layer("any", case, inputs)

    assert judged(case, backend(None)).verdict == "pass"
    for layer in (case.layers[0], case.layers[-1]):
        assert judged(case, backend(layer)).verdict == "mismatch"


def test_a_gradient_that_is_a_hundredth_off_shows_in_the_step_and_in_the_loss(suites):
    run = suites(*SMOKE, faults={"lenet*": "wrong first layer"})
    assert [(r["variant"], r["verdict"], r["reason"].split()[0]) for r in run.records] == [
        ("", "mismatch", "dw.1"),
        ("training", "mismatch", "loss"),
    ], run.output
    assert "-k lenet-fp32-nchw-standin" in run.records[0]["rerun"]


def test_a_training_that_raises_keeps_its_status(suites):
    run = suites(
        *SMOKE[:-1], "lenet and training", faults={"lenet*": ["from", 4, None, "raise"]}, gpu=True
    )
    assert [(r["verdict"], r["status"]) for r in run.records] == [
        ("error", "CUDNN_STATUS_EXECUTION_FAILED_CUDART")
    ]


def test_a_network_is_proven_only_if_cudnn_did_each_of_its_ops(suites):
    for record in suites(*SMOKE, gpu=True).records:
        assert (record["verdict"], record["cudnn"]) == ("fallback", False)
        assert record["reason"] == "cuDNN was not heard doing bnorm, pool"
