"""The scripts that `repro` writes are short, stand alone, and pass only where all is right."""

import ast
import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from cudnn_conformance.backends.common import Settings
from cudnn_conformance.backends.direct import Memory
from cudnn_conformance.libcudnn.engine import Engine
from cudnn_conformance.numerics.fills import Fill
from cudnn_conformance.numerics.rounding import Problem
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.op import op_of
from cudnn_conformance.repro.script import NoScript, Run, Script
from tests.runs import ROOT

BACKENDS = ("torch", "jax", "tensorflow", "cupy")
CONV = "conv-n2-c4-k6-in7x6-kernel3x2-stride2x1-pad0+1x1-groups2-bias-fp32-nchw"
FUSED_BIAS = "conv-n31-c1-k1-in8x31-kernel2x2-stride2x3-bias-tf32-nhwc"
CASES = [
    CONV,
    "convtranspose-n2-c4-k3-in5-kernel3-stride2-pad1-outpad1-bias-fp16-nhwc",
    "pool-max-n2-c3-in7x6-kernel3x3-stride2x2-pad1x1-bf16-nhwc",
    "bnorm-train-n3-c4-in5x3-eps0.001-fp16-nhwc",
    "rnn-gru-n3-t4-c5-h6-bidir-ragged-fp16",
    "attention-n2-heads4-kvheads2-q6-kv9-d8-causalend-window4-bias1x4-ragged-fp16-bshd",
]
LONG = [
    "convtranspose-n12-c64-k128-in13x14x15-kernel3x3x3-stride2x2x2-pad1+2x1x1-outpad1x1x1"
    "-dilation2x2x2-groups4-bias-bf16-nhwc",
    "pool-avg-n2-c3-in9x9x9-kernel3x3x3-stride2x2x2-pad2x2x2-bf16-nhwc",
    "bnorm-infer-n3-c4-in5x3x2-bf16-nchw",
    "rnn-lstm-n40-t2-c5-h6-layers20-bidir-proj2-ragged-bf16",
    "attention-n2-heads4-kvheads2-q6-kv9-d8-dv16-causal-mask2x1-scale2-dropout0.5-bf16-bhsd",
]
FUSED = "conv-n2-c4-k6-in7x6-kernel3x2-pad0+1x1-groups2-bias-residual-relu-fp16-nhwc"
# Each with the backends that have a script for it.
NOT_EVERYWHERE = {
    FUSED: BACKENDS,
    "conv-n2-c4-k6-in7-kernel3-relu-fp64-nchw": BACKENDS,
    "conv-n2-c64-k8-in5x4-kernel3x3-bias-residual-int8-nhwc": ("jax", "cupy"),
    "gridsample-n2-c3-in5x7-out4x3-fp16-nhwc": ("torch", "jax", "cupy"),
    "ctc-n5-t12-c4-labels3-fp32": ("torch", "tensorflow", "cupy"),
    "ctc-n4-t6-c4-labels5-ragged-zeroinf-fp32": ("torch", "cupy"),
    "ctc-n2-t6-c4-labels5-fp32": ("torch",),
    "rnn-lstm-n3-t4-c5-h6-layers3-bidir-proj4-ragged-dropout0.25-fp32": ("torch", "cupy"),
    "rnn-tanh-n3-t4-c5-h6-layers2-dropout0.5-fp16": ("torch", "cupy"),
}
QUICK_COMPILATION = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
# Runs scripts one after another, to start the framework once, and prints how each ended.
DRIVER = """
import contextlib, io, json, sys
{setup}
sys.modules.update(dict.fromkeys(["cudnn_conformance", "reference", "pytest"]))
for text, planted in json.load(sys.stdin):
    exec(planted)
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(text, {{}})
        print(printed.getvalue().strip(), flush=True)
    except BaseException as error:
        print(type(error).__name__, error, flush=True)
"""
SETUPS = {
    "torch": """
import itertools, time, torch
real, calls, fault = torch.nn.functional.conv2d, itertools.count(), "pass"
def conv2d(x, *arguments, **keys):
    y = real(x, *arguments, **keys)
    if x.dtype != torch.float64:
        exec(fault, globals(), {"y": y.data, "call": next(calls)})
    return y
torch.nn.functional.conv2d = conv2d
""",
    "tensorflow": """
import tensorflow as tf
from tests.standins.tensorflow_rnn import RAW_OPS
vars(tf.raw_ops).update(RAW_OPS)
""",
    "cupy": """
sys.path.insert(0, "tests/standins/site")
import cudnn, cupy
from tests.standins.raw_cudnn import FAULTS, install
install(cupy)
""",
}


def bounds_for(case, inputs):
    solve = partial(getattr(import_module(f"reference.{case.op}"), case.op), **case.parameters)
    return op_of(case).bounds(case, Problem(Fill.REAL, inputs, solve, np.random.default_rng(0)))


def script(case, backend, device="cpu", passes=None, engine=None, memory=Run.memory, **changes):
    case = parse_case(case)
    run = Run(case, passes or case.passes, engine, memory)
    return replace(Script(run, Settings(device, backend), bounds_for), **changes).text()


def run(backend, scripts):
    """Each script comes with the code that plants its fault."""
    return subprocess.run(
        [sys.executable, "-c", DRIVER.format(setup=SETUPS.get(backend, ""))],
        input=json.dumps(scripts),
        cwd=ROOT,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "XLA_FLAGS": QUICK_COMPILATION},
        capture_output=True,
        text=True,
        timeout=300,
    )


def special(backend):
    return [case for case, backends in NOT_EVERYWHERE.items() if backend in backends]


def needs(backend):
    if not find_spec(backend):  # importing it here would take seconds
        pytest.skip(f"needs {backend}")


def assert_endings(backend, scripts, *last):
    done = run(backend, [(text, planted) for text, planted, _ in scripts] + [*last])
    endings = done.stdout.splitlines()
    assert len(endings) == len(scripts), done.stderr
    for ending, (text, planted, expected) in zip(endings, scripts, strict=True):
        assert expected in ending, f"{planted}\n{text}"
    return done


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_script_is_short_and_needs_only_numpy_and_its_framework(backend):
    for case in CASES + LONG + special(backend):
        text = script(case, backend, "gpu", failure="long words " * 200, versions="cuDNN 9.19.0")
        lines, nodes = text.splitlines(), [*ast.walk(ast.parse(text))]
        assert len(lines) <= (200 if backend == "cupy" else 60 if case == CONV else 100), text
        assert max(map(len, lines)) <= 100
        modules = [a.name for node in nodes if type(node) is ast.Import for a in node.names]
        modules += [node.module for node in nodes if type(node) is ast.ImportFrom]
        packages = {module.partition(".")[0] for module in modules}
        frontend = ["cudnn"] * (backend == "cupy" and case.startswith("attention"))
        assert packages - sys.stdlib_module_names == {"numpy", backend, *frontend}


def test_writing_imports_no_framework():
    program = (
        "import sys\n"
        "from tests.test_repro_scripts import BACKENDS, CONV, script\n"
        "for backend in BACKENDS:\n"
        "    assert script(CONV, backend) and backend not in sys.modules, backend\n"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_a_culprit_comes_first_within_the_length():
    case = parse_case("conv-n2-c8-k8-in8x8-kernel3x3-fp16-nhwc")
    culprit = tuple(Run(case, (name,)) for name in case.passes)
    text = script(case.id, "cupy", "gpu", passes=("wgrad",), culprit=culprit)
    assert (text.count("def node("), text.count("\nrun()\n")) == (1, 3)
    with pytest.raises(NoScript, match="200 lines"):
        script(LONG[3], "cupy", "gpu", culprit=culprit)


def test_an_op_without_a_template_is_refused():
    with pytest.raises(NoScript, match="no script for conv in other"):
        script(CONV, "other")


@pytest.mark.parametrize("backend", ["jax", "tensorflow"])
def test_scripts_pass_on_a_cpu(backend):
    needs(backend)
    texts = [script(case, backend).replace("GPU:0", "CPU:0") for case in CASES + special(backend)]
    assert_endings(backend, [(text, "", "PASSED") for text in texts])


def test_pytorchs_scripts_pass_until_a_fault_is_planted():
    needs("torch")
    conv = partial(script, CONV, "torch")
    repeatable = conv(settings=Settings("cpu", "torch", deterministic=True), kind="not-repeatable")
    scripts = [
        *((script(case, "torch"), "pass", "PASSED") for case in CASES + LONG[1:3] + LONG[4:]),
        *((script(case, "torch"), "pass", "PASSED") for case in special("torch")),
        (script(FUSED, "torch"), "y += 1", "FAILED"),
        (conv(repeat=3), "y[1, 2, 0, 3] += call == 2", "FAILED: 1 of 252 elements of y are wrong"),
        (script(FUSED_BIAS, "torch", passes=("fwd",)), "y += 2**-11", "FAILED"),
        (conv(), "y += 1e-4", "PASSED"),  # as Winograd may
        (conv(), "y[0] = torch.nan", "FAILED"),
        (conv(), "raise RuntimeError('EXECUTION_FAILED')", "RuntimeError EXECUTION_FAILED"),
        (repeatable, "pass", "PASSED"),
        (repeatable, "y *= 1 + 2**-22 * call", "FAILED"),
    ]
    planted = [(text, f"calls, fault = itertools.count(), {f!r}", end) for text, f, end in scripts]
    hang = (conv(kind="timeout", timeout=0.2), "fault = 'time.sleep(100)'")
    done = assert_endings("torch", planted, hang)
    assert done.returncode == 1
    assert "Timeout (0:00:00.2" in done.stderr


def test_direct_scripts_pass_until_a_fault_is_planted():
    direct = partial(script, backend="cupy", device="gpu")
    tiled = Engine(7, "wgrad", (("TILE_SIZE", 2),))
    wgrad = partial(direct, CONV, passes=("wgrad",), engine=tiled)
    legacy = Engine("CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM", "fwd", (("MATH_TYPE", 1),))
    transposed = partial(direct, CASES[1], passes=("dgrad",), memory=Memory(padded=True))
    others = [
        *map(direct, CASES[2:] + LONG[1:3] + special("cupy")[3:]),
        direct("rnn-lstm-n3-t4-c5-h6-layers2-bidir-proj2-ragged-bf16"),
        direct("rnn-relu-n2-t3-c2-h4-nobias-fp64", engine=Engine("RNN_ALGO_PERSIST_DYNAMIC")),
        direct(CASES[3], engine=Engine("BATCHNORM_PER_ACTIVATION")),
        direct(CASES[3], engine=Engine("BATCHNORM_SPATIAL_PERSISTENT")),
    ]
    fused = [*map(direct, special("cupy")[:3])]
    fused += [direct(CONV, passes=("fwd",), engine=Engine(5, "fused", (("TILE_SIZE", 1),)))]
    trespasses = ("writes after", "writes before", "overruns workspace", "changes input")
    scripts = [
        *((text, {}, "PASSED") for text in (*others, direct(CONV), direct(CASES[1]), wgrad())),
        *((text, {"all results": "wrong"}, "FAILED") for text in others),
        *((wgrad(), {"wgrad:7": fault}, "FAILED: cuDNN changed") for fault in trespasses),
        *(
            (wgrad(), {"wgrad:7": fault}, "elements of dw are wrong")
            for fault in ("wrong", "reads beside", "reads workspace", "leaves a row")
        ),
        *((text, {}, "PASSED") for text in fused),
        *((text, {"fused:5": "wrong"}, "elements of y are wrong") for text in fused),
        (wgrad(), {"wgrad:5": "wrong"}, "PASSED"),
        (wgrad(), {"wgrad:7": "raise"}, "SystemExit True"),
        (wgrad(), {"wgrad:7": "decline"}, "SystemExit False"),
        (transposed(engine=legacy), {}, "PASSED"),
        (transposed(engine=legacy), {"fwd:algorithm 1": "wrong"}, "elements of dx are wrong"),
        (transposed(), {"fwd:5": "writes in a gap"}, "FAILED"),
    ]
    assert_endings("cupy", [(t, f"FAULTS.clear(); FAULTS.update({f})", e) for t, f, e in scripts])


def test_direct_scripts_of_attention_run_the_plan_that_failed():
    def pinned(case, pass_name, number, *knobs, **changes):
        engine = Engine(number, pass_name, (*knobs, ("KERNEL_CFG", 7)))
        return script(case, "cupy", "gpu", (pass_name,), engine, **changes)

    scripts = []
    for case in (CASES[-1], LONG[-1]):
        backward = pinned(case, "bwd", 7, memory=Memory(padded=True), fill="low")
        scripts += [
            (backward, {"bwd:6": "wrong"}, "PASSED"),
            (backward, {"bwd:7": "wrong"}, "elements of dk are wrong"),
            (pinned(case, "fwd", 1), {"fwd:1": "overruns"}, "FAILED: cuDNN changed"),
        ]
    inference = pinned(CASES[-1], "fwd", 8, ("INFERENCE", 1))
    scripts += [(inference, {"fwd:8": "wrong"}, "elements of y_infer are wrong")]
    assert_endings("cupy", [(t, f"FAULTS.clear(); FAULTS.update({f})", e) for t, f, e in scripts])


def test_a_script_can_pass_any_view_after_its_twin():
    needs("torch")
    scripts = []
    for case in map(parse_case, [*CASES[3:5], "attention-n2-heads2-q6-d8-mask2x1-fp16-bshd"]):
        for view in {view.kind: view for view in op_of(case).views(case)}.values():
            own = Script(Run(case, case.passes, view=view), Settings("cpu", "torch"), bounds_for)
            scripts.append((own.text(), "pass", "PASSED"))
    assert_endings("torch", scripts)


@pytest.mark.parametrize(
    "text",
    [
        "coding: utf-7 +AAo-raise SystemExit",
        "-*- coding: nonsense -*-",
        "a\nraise SystemExit\rraise SystemExit\r\nraise SystemExit",
        "a\fb\0c\x1b[2J\x1a\x85d\u2028e\u202e\udc80",
        "'''\"\"\" \\ {{ 1 / 0 }}",
    ],
    ids=["utf-7", "coding", "line ends", "control characters", "quotes"],
)
def test_a_comment_stays_inert(text):
    hostile = script(CONV, "torch", failure=text, versions=f"{text}\ncuDNN 9.19.0")
    assert ast.dump(ast.parse(hostile.encode())) == ast.dump(ast.parse(script(CONV, "torch")))
    assert all(line.isprintable() for line in hostile.split("\n"))
    assert "\n# cuDNN 9.19.0\n" in hostile
