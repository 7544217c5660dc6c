import importlib
import os
import weakref
from itertools import count

import numpy as np
import pytest

from cudnn_conformance.backends.common import file_for
from cudnn_conformance.ops.op import op_of

pytest.importorskip("tensorflow")

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import config, kernels

from cudnn_conformance.backends import tensorflow as backend
from cudnn_conformance.backends.common import CpuOnlyBuild, Settings, Unsupported
from cudnn_conformance.backends.huge import extremes
from cudnn_conformance.backends.tensorflow import huge, indexing, programs, runtime
from cudnn_conformance.cases.folding import as_drawn, fold_of
from cudnn_conformance.doctor.variables import NUMERICS
from cudnn_conformance.ops import parse_case, trials_of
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
    "rnn-lstm-n3-t4-c5-h6-layers2-bidir-ragged-fp64",
    "rnn-lstm-n2-t3-c4-h5-nobias-tf32",
    "rnn-gru-n3-t5-c4-h6-layers3-bidir-ragged-fp16",
    "rnn-tanh-n2-t4-c3-h5-bidir-nobias-fp32",
    "rnn-relu-n3-t4-c3-h5-layers2-ragged-fp32",
]
CUDNN_OPS = ("Conv", "MaxPool", "AvgPool", "FusedBatchNorm", "Cudnn")

lists_gpu_kernels = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="this build lists no GPU kernels"
)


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
    monkeypatch.setattr(programs, "GPU", "/CPU:0")


def parsed(ids):
    return list(map(parse_case, ids))


def trials(case):
    return trials_of(case, getattr(importlib.import_module(f"reference.{case.op}"), case.op), 0)


def passes_of(case):
    return run(case, trials(case)[0].inputs)


def assert_right(case):
    for trial in trials(case):
        passes = [fetch() for fetch in run(case, trial.inputs)]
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
        patch.setattr(programs, "upload", lambda case, inputs: inputs)
        patch.setattr(programs, "run_on_gpu", trace)
        list(passes_of(case))
    return graphs[0]


def cudnn_ops(case):
    return [op for op in gpu_graph(case).get_operations() if op.type.startswith(CUDNN_OPS)]


def paddings_and_formats(case):
    ops = cudnn_ops(case)
    return {(op.get_attr("padding").decode(), op.get_attr("data_format").decode()) for op in ops}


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


def assert_has_gpu_kernels(graph):
    def fits(kernel, op):
        allowed = {c.name: c.allowed_values.list.type for c in kernel.constraint}
        return all(op.node_def.attr[name].type in types for name, types in allowed.items())

    for op in graph.get_operations():
        registered = kernels.get_registered_kernels_for_op(op.type).kernel
        on_gpu = [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]
        assert any(fits(kernel, op) for kernel in on_gpu), op.node_def


@lists_gpu_kernels
@pytest.mark.parametrize("case", parsed(SPATIAL + RECURRENT), ids=str)
def test_every_op_has_a_gpu_kernel_for_its_types(case):
    assert_has_gpu_kernels(gpu_graph(case))


@lists_gpu_kernels
@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_a_tensor_past_32_bits_is_grown_and_reduced_by_kernels_that_can(dtype):
    case = parse_case(f"conv-n1-c32-k32-in8200x8192-kernel3-pad1-{dtype}-nchw")
    shape = as_drawn(case).input_shapes["x"]

    def grow_and_reduce(small):
        ends = (huge.ARRAYS.grown(case, "x", np.empty(0), small),) * 2
        assert ends[0].shape == case.input_shapes["x"]
        for step in huge.ARRAYS.steps(fold_of(case).axes["x"]):
            ends = extremes(step, *ends)
        assert [end.shape for end in ends] == [shape, shape]

    spec = tf.TensorSpec(shape, case.storage("x").name)
    graph = tf.function(grow_and_reduce, autograph=False).get_concrete_function(spec).graph
    assert_has_gpu_kernels(graph)
    reductions = [op for op in graph.get_operations() if op.type in ("Min", "Max")]
    assert 2**29 < max(op.inputs[0].shape.num_elements() for op in reductions) < 2**31


@pytest.mark.parametrize("axes", [[1], [0, 2]])
def test_a_reduction_by_halves_equals_the_whole(monkeypatch, axes):
    monkeypatch.setattr(indexing, "MOST_ELEMENTS", 20)
    array = np.random.default_rng(0).integers(-99, 99, (3, 7, 5))
    halved = indexing.reduced(tf.reduce_sum, tf.add, tf.constant(array), axes)
    assert np.array_equal(halved, array.sum(tuple(axes)))


@pytest.mark.parametrize(
    ("case", "padding", "data_format"),
    [
        ("conv-n2-c3-k4-in5x5-kernel3-bias-fp32-nhwc", "EXPLICIT", "NCHW"),
        ("conv-n2-c3-k4-in5x5-kernel3-tf32-nhwc", "EXPLICIT", "NHWC"),
        ("conv-n2-c3-k4-in3x3x3-kernel2-pad0+1-fp16-nhwc", "VALID", "NDHWC"),
        ("conv-n2-c3-k4-in3x3x3-kernel3-pad1-fp16-nhwc", "SAME", "NDHWC"),
        ("pool-max-n2-c3-in3x3x3-kernel2-fp16-nhwc", "VALID", "NCDHW"),
    ],
)
def test_past_32_bits_the_ops_neither_transpose_nor_pad(monkeypatch, case, padding, data_format):
    monkeypatch.setattr(indexing, "MOST_ELEMENTS", 100)
    assert paddings_and_formats(parse_case(case)) == {(padding, data_format)}


@pytest.mark.parametrize(
    "case",
    ["bnorm-train-n513-c64-in256x256-fp16-nhwc", "pool-max-n1-c32-in8200x8192-kernel2-fp16-nchw"],
)
def test_what_cudnn_refuses_past_32_bits_is_declined(case):
    with pytest.raises(Unsupported, match=r"2\^31"):
        run(parse_case(case), {})


@pytest.mark.parametrize(
    ("case", "padding", "data_format"),
    [
        ("conv-n2-c3-k4-in5x5-kernel1-fp16-nhwc", "EXPLICIT", "NHWC"),
        ("conv-n2-c3-k4-in5-kernel5-fp16-nhwc", "EXPLICIT", "NHWC"),
        ("conv-n2-c3-k4-in3x3x3-kernel1-fp16-nhwc", "VALID", "NCDHW"),
        ("conv-n2-c3-k4-in3x3x3-kernel1-dilation2-fp16-nhwc", "VALID", "NDHWC"),
        ("conv-n2-c3-k4-in3x3x3-kernel3-fp16-nhwc", "VALID", "NCDHW"),
        ("convtranspose-n2-c3-k4-in1x1x1-kernel3-fp16-nhwc", "VALID", "NCDHW"),
        ("conv-n2-c3-k4-in3x3x3-kernel3-pad1-fp16-nhwc", "SAME", "NDHWC"),
        ("pool-avg-n2-c3-in7x7-kernel3-pad1-fp16-nhwc", "SAME", "NHWC"),
    ],
)
def test_cudnn_gets_the_work_and_the_padding(case, padding, data_format):
    assert paddings_and_formats(parse_case(case)) == {(padding, data_format)}


@pytest.mark.parametrize("case", parsed(RECURRENT), ids=str)
def test_rnn_traces_to_one_forward_and_one_backward_op(case):
    forward, backward = cudnn_ops(case)
    assert (forward.type, backward.type) == ("CudnnRNNV3", "CudnnRNNBackpropV3")
    assert forward.get_attr("rnn_mode").decode().removeprefix("rnn_") == case.mode
    assert forward.outputs[0].shape == case.upstream_shapes["dy"]


@pytest.mark.parametrize("dtype", ["fp16", "fp32"])
def test_the_padding_that_cudnn_writes_is_judged_in_types_where_it_is_sound(dtype):
    graph = gpu_graph(parse_case(f"rnn-gru-n2-t3-c2-h2-ragged-{dtype}"))
    producers = {output.op.inputs[0].op.type for output in graph.outputs}
    assert producers == {"CudnnRNNV3", "CudnnRNNBackpropV3"}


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
        run(case, inputs)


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
        ("rnn-lstm-n2-t2-c2-h3-proj2-fp32", "projection"),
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


def run(case, inputs):
    return file_for(backend.__name__, case).run(case, inputs)


def test_determinism_is_promised_for_all_but_inference_batch_norm():
    cases = parsed(SPATIAL + RECURRENT)
    unpromised = [c.id for c in cases if "tensorflow" in op_of(c).not_repeatable_in(c)]
    assert unpromised == ["bnorm-infer-n3-c4-in5x3x2-bf16-nchw"]


@pytest.mark.usefixtures("gpu_route")
@pytest.mark.parametrize("mode", ["infer", "train"])
def test_op_determinism_is_lifted_only_where_a_gpu_would_raise(monkeypatch, request, mode):
    gradient = tf.raw_ops.FusedBatchNormGradV3

    def as_on_a_gpu(**arguments):
        assert config.is_op_determinism_enabled() == arguments["is_training"]
        return gradient(**arguments)

    monkeypatch.setattr(tf.raw_ops, "FusedBatchNormGradV3", as_on_a_gpu)
    config.enable_op_determinism()
    request.addfinalizer(config.disable_op_determinism)
    passes = passes_of(parse_case(f"bnorm-{mode}-n2-c3-in4x3-fp32-nchw"))
    assert [config.is_op_determinism_enabled() for _ in passes] == [True, True]


def test_compiled_programs_are_dropped_now_and_then(monkeypatch):
    monkeypatch.setattr(programs, "compilations", count(programs.COMPILATIONS_PER_RESTART))
    programs.compiled.cache_clear()
    before = weakref.ref(context.context())
    assert_right(parse_case(SPATIAL[1]))
    assert context.context() is not before()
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


def test_start_keeps_only_the_variables_that_cannot_cause_errors(monkeypatch):
    numerics = [name for name in NUMERICS if name != "TF_CUDNN_USE_AUTOTUNE"]  # --select sets it
    kept = dict.fromkeys([*numerics, "TF_CPP_MIN_LOG_LEVEL", "TF_NUM_INTRAOP_THREADS"], "1")
    harmful = {"TF_FORCE_GPU_ALLOW_GROWTH": "false", "TF_DEBUG_CUDNN_RNN": "1", "TF_XLA_FLAGS": "x"}
    monkeypatch.setattr(os, "environ", kept | harmful)
    context.enable_jit_compile_rewrite()
    backend.start(Settings("cpu"))
    assert os.environ.keys() == kept.keys()
    assert {value for name, value in os.environ.items() if name != "XLA_FLAGS"} == {"1"}
    assert not context.jit_compile_rewrite_enabled()


def test_op_determinism_does_not_stop_max_pooling_on_a_cpu(request):
    config.enable_op_determinism()
    request.addfinalizer(config.disable_op_determinism)
    backend.start(Settings("cpu"))
    assert_right(parse_case("pool-max-n1-c2-in4x4-kernel2-fp32-nchw"))


def test_start_refuses_a_switch_that_tensorflow_would_abort_on(monkeypatch):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_MAXPOOL_NANPROP": "yes"})
    with pytest.raises(RuntimeError, match="TF_ENABLE_MAXPOOL_NANPROP is 'yes'"):
        backend.start(Settings("cpu"))
