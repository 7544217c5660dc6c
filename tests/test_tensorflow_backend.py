import importlib
import os
from itertools import count

import numpy as np
import pytest

pytest.importorskip("tensorflow")

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels

from cudnn_conformance.backends import tensorflow as backend
from cudnn_conformance.backends.common import CpuOnlyBuild, Settings, Unsupported
from cudnn_conformance.backends.tensorflow import programs, recurrent, runtime
from cudnn_conformance.cases import parse_case
from cudnn_conformance.judging.trials import trials_of
from tests.standins import tensorflow_rnn

SPATIAL = [
    "conv-n2-c3-k4-in7x6-kernel3x2-stride2x1-pad1x0+2-bias-fp32-nhwc",
    "conv-n2-c4-k6-in9-kernel3-pad4-dilation2-groups2-bias-bf16-nchw",
    "conv-n2-c2-k3-in5x4x6-kernel3-pad1-fp16-nhwc",
    "conv-n1-c2-k4-in4x3x7-kernel2x3x2-pad1x0x0+1-dilation1x1x3-groups2-bias-fp64-nchw",
    "conv-n2-c3-k2-in2x3x2-kernel1-tf32-nhwc",
    "convtranspose-n2-c4-k6-in4x5-kernel3-stride2-pad1-outpad1-groups2-bias-fp16-nchw",
    "convtranspose-n2-c2-k3-in4-kernel2-pad2+0-outpad2-dilation3-fp32-nhwc",
    "convtranspose-n1-c2-k2-in3x2x3-kernel3-stride2-pad1-outpad1-bias-bf16-nhwc",
    "pool-max-n2-c3-in9x8-kernel3-stride2-pad1+2-bf16-nchw",
    "pool-max-n2-c2-in5x4x5-kernel3-pad1-fp16-nhwc",
    "pool-avg-n2-c3-in7x7-kernel3-stride2-pad1-fp64-nchw",
    "pool-avg-n2-c2-in4x2x6-kernel3-stride2x1x4-pad2x1x0-bf16-nhwc",
    "pool-avgpad-n2-c3-in9-kernel3-pad1-fp16-nhwc",
    "bnorm-train-n3-c4-in5x6-fp16-nchw",
    "bnorm-train-n3-c4-in5-eps0.001-fp32-nhwc",
    "bnorm-infer-n3-c4-in5x3x2-bf16-nchw",
]
EAGER = [  # what the CPU's own kernels accept
    "conv-n2-c3-k4-in5x4x3-kernel2-pad1+0-bias-fp32-nhwc",
    "convtranspose-n2-c3-k4-in5-kernel3-stride2-pad1+2-bias-fp64-nhwc",
    "pool-max-n2-c3-in6x5-kernel3-pad2-fp16-nhwc",
    "pool-avg-n2-c3-in6x5-kernel3-pad2-fp32-nhwc",
    "bnorm-infer-n2-c3-in4x3-fp16-nchw",
]
RECURRENT = [
    "rnn-lstm-n3-t5-c4-h6-fp32",
    "rnn-lstm-n3-t4-c5-h6-layers2-bidir-proj2-ragged-fp64",
    "rnn-lstm-n2-t3-c4-h5-proj3-nobias-tf32",
    "rnn-gru-n3-t5-c4-h6-layers3-bidir-ragged-fp16",
    "rnn-tanh-n2-t4-c3-h5-bidir-nobias-fp32",
    "rnn-relu-n3-t4-c3-h5-layers2-ragged-fp32",
]
CUDNN_OPS = ("Conv", "MaxPool", "AvgPool", "FusedBatchNorm", "Cudnn")


@pytest.fixture(autouse=True, scope="module")
def started():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", "")
        backend.start(Settings("cpu"))
        yield


@pytest.fixture
def gpu_route(monkeypatch):
    """The GPU's route, with its ops placed on the CPU."""
    monkeypatch.setattr(runtime, "on_gpu", lambda: True)
    monkeypatch.setattr(runtime, "gpu_has_bf16", lambda: True)
    monkeypatch.setattr(programs, "GPU", "/CPU:0")


def parsed(ids):
    return list(map(parse_case, ids))


def trials(case):
    return trials_of(case, getattr(importlib.import_module(f"reference.{case.op}"), case.op), 0)


def passes_of(case):
    return getattr(backend, case.op)(case, trials(case)[0].inputs)


def assert_right(case):
    for trial in trials(case):
        passes = [fetch() for fetch in getattr(backend, case.op)(case, trial.inputs)]
        wanted = [{f"d{name}" for name in names} for names in case.gradient_passes.values()]
        assert [set(results) for results in passes[1:]] == wanted
        results = {name: array for results in passes for name, array in results.items()}
        assert results.keys() == trial.expected.keys()
        for name, array in results.items():
            assert array.dtype == case.storage(name).carrier
            assert array.shape == trial.expected[name].shape
            assert (abs(array.astype(float) - trial.expected[name]) <= trial.bounds[name]).all(), (
                name
            )


def gpu_graph(case):
    """The ops that a GPU would be given, traced in place of being run."""
    graphs = []

    def trace(case, program, inputs):
        function = tf.function(lambda tensors: list(program(case, **tensors)), autograph=False)
        specs = {
            name: tf.TensorSpec(a.shape, case.storage(name).name) for name, a in inputs.items()
        }
        graphs.append(function.get_concrete_function(specs).graph)
        return []

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "on_gpu", lambda: True)
        patch.setattr(runtime, "gpu_has_bf16", lambda: True)
        patch.setattr(programs, "upload", lambda case, inputs: inputs)
        patch.setattr(programs, "run_on_gpu", trace)
        list(passes_of(case))
    return graphs[0]


def cudnn_ops(case):
    return [op for op in gpu_graph(case).get_operations() if op.type.startswith(CUDNN_OPS)]


@pytest.mark.parametrize("case", parsed(SPATIAL), ids=str)
def test_spatial_results_match_the_reference(case):
    assert_right(case)


@pytest.mark.parametrize("case", parsed(SPATIAL), ids=str)
def test_cpu_and_gpu_get_the_same_arguments(case, monkeypatch):
    calls = []

    def recording(name, op):
        def call(**arguments):
            calls.append((name, {k: v for k, v in arguments.items() if not tf.is_tensor(v)}))
            return op(**arguments)

        return call

    for name in filter(lambda name: name.startswith(CUDNN_OPS), dir(tf.raw_ops)):
        monkeypatch.setattr(tf.raw_ops, name, recording(name, getattr(tf.raw_ops, name)))
    programs.compiled.cache_clear()
    list(passes_of(case))
    on_cpu = calls.copy()
    calls.clear()
    gpu_graph(case)
    assert calls == on_cpu
    assert len(calls) == len(case.passes)


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build lists no GPU kernels")
@pytest.mark.parametrize("case", parsed(SPATIAL + RECURRENT), ids=str)
def test_every_op_has_a_gpu_kernel_for_its_types(case):
    def fits(kernel, op):
        allowed = {c.name: c.allowed_values.list.type for c in kernel.constraint}
        return all(op.node_def.attr[name].type in types for name, types in allowed.items())

    for op in gpu_graph(case).get_operations():
        registered = kernels.get_registered_kernels_for_op(op.type).kernel
        on_gpu = [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]
        assert any(fits(kernel, op) for kernel in on_gpu), op.node_def


@pytest.mark.parametrize(
    ("case", "padding", "data_format"),
    [
        ("conv-n2-c3-k4-in5x5-kernel1-fp16-nhwc", "EXPLICIT", "NHWC"),
        ("conv-n2-c3-k4-in5-kernel5-fp16-nhwc", "EXPLICIT", "NHWC"),
        ("conv-n2-c3-k4-in3x3x3-kernel1-fp16-nhwc", "VALID", "NCDHW"),
        ("conv-n2-c3-k4-in3x3x3-kernel3-fp16-nhwc", "VALID", "NCDHW"),
        ("convtranspose-n2-c3-k4-in1x1x1-kernel3-fp16-nhwc", "VALID", "NCDHW"),
        ("conv-n2-c3-k4-in3x3x3-kernel3-pad1-fp16-nhwc", "SAME", "NDHWC"),
        ("pool-avg-n2-c3-in7x7-kernel3-pad1-fp16-nhwc", "SAME", "NHWC"),
    ],
)
def test_cudnn_gets_the_work_and_the_padding(case, padding, data_format):
    ops = cudnn_ops(parse_case(case))
    seen = {(op.get_attr("padding").decode(), op.get_attr("data_format").decode()) for op in ops}
    assert seen == {(padding, data_format)}


@pytest.mark.parametrize("case", parsed(RECURRENT), ids=str)
def test_rnn_traces_to_one_forward_and_one_backward_op(case):
    pack, forward, backward, unpack = cudnn_ops(case)
    assert (forward.type, backward.type) == ("CudnnRNNV3", "CudnnRNNBackpropV3")
    assert unpack.type == "CudnnRNNParamsToCanonical" + "V2" * bool(case.proj)
    assert {op.get_attr("rnn_mode").decode().removeprefix("rnn_") for op in (pack, forward)} == {
        case.mode
    }
    assert forward.outputs[0].shape == case.upstream_shapes["dy"]
    assert len(unpack.outputs) == case.sweeps * (4 * case.gates + bool(case.proj))


@pytest.mark.usefixtures("gpu_route")
@pytest.mark.parametrize("case", parsed(RECURRENT), ids=str)
def test_rnn_results_match_the_reference_through_stand_in_ops(case, monkeypatch):
    for name, op in tensorflow_rnn.RAW_OPS.items():
        monkeypatch.setattr(tf.raw_ops, name, op)
    assert_right(case)


@pytest.mark.usefixtures("gpu_route")
def test_a_misshapen_rnn_weight_never_reaches_the_ops():
    case = parse_case(RECURRENT[0])
    inputs = trials(case)[0].inputs | {"w_hh_0": np.zeros((24, 5), np.float32)}
    with pytest.raises(ValueError, match="w_hh_0"):
        recurrent.rnn(case, inputs)


@pytest.mark.usefixtures("gpu_route")
@pytest.mark.parametrize("case", parsed(EAGER), ids=str)
def test_the_eager_route_matches_the_reference(case):
    assert_right(case)


@pytest.mark.usefixtures("gpu_route")
def test_a_gpu_pass_starts_only_when_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(tf.raw_ops, "Conv2DBackpropInput", lambda **_: 1 / 0)
    passes = passes_of(parse_case(SPATIAL[0]))
    assert isinstance(next(passes)()["y"], np.ndarray)
    with pytest.raises(ZeroDivisionError):
        next(passes)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("bnorm-train-n2-c3-in4-fp64-nchw", "fp64"),
        ("pool-max-n1-c1-in3x3x3-kernel2-fp64-nhwc", "3-D pooling in fp64"),
        ("rnn-gru-n2-t2-c2-h2-bf16", "casts"),
        ("rnn-gru-n2-t2-c2-h2-fp32", "no CPU kernel"),
    ],
)
def test_what_tensorflow_lacks_is_declined(case, reason):
    with pytest.raises(Unsupported, match=reason):
        list(passes_of(parse_case(case)))


@pytest.mark.usefixtures("gpu_route")
def test_tf32_is_allowed_only_for_tf32():
    cases = [parse_case(f"conv-n1-c2-k2-in4-kernel2-{dtype}-nhwc") for dtype in ("tf32", "fp32")]
    for case in cases:
        list(passes_of(case))
        assert tf.config.experimental.tensor_float_32_execution_enabled() == (case.dtype == "tf32")


def test_compiled_programs_are_dropped_now_and_then(monkeypatch):
    monkeypatch.setattr(programs, "compilations", count(programs.COMPILATIONS_PER_RESTART))
    programs.compiled.cache_clear()
    before = id(context.context())
    assert_right(parse_case(SPATIAL[1]))
    assert id(context.context()) != before
    assert not tf.config.get_soft_device_placement()


@pytest.mark.parametrize(("has_cuda", "error"), [(False, CpuOnlyBuild), (True, RuntimeError)])
def test_start_refuses_a_gpu_that_is_not_there(has_cuda, error, monkeypatch):
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: has_cuda)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    with pytest.raises(error):
        backend.start(Settings("gpu"))


def test_start_keeps_a_gpu_from_autotuning_preallocating_and_reusing_descriptors(monkeypatch):
    growth = {}
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: True)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["first", "second"])
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda devices, kind: None)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", growth.__setitem__)
    assert backend.start(Settings("gpu")) == tf.__version__
    assert growth == {"first": True}
    assert os.environ == {"TF_CUDNN_USE_AUTOTUNE": "0", "TF_CUDNN_RESET_RND_GEN_STATE": "1"}
