"""The scripts that `repro` prints: they stand alone, and pass only where all is right."""

import ast
import builtins
import os
import subprocess
import symtable
import sys
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.backends.common import Settings
from cudnn_conformance.ops import parse_case
from cudnn_conformance.ops.conv.algorithms import Algorithm
from cudnn_conformance.repro import ScriptRequest, write_script

ROOT = Path(__file__).parents[1]
CASES = {
    "conv": "conv-n2-c4-k6-in7x6-kernel3x2-stride2x1-pad0+1x1-groups2-bias-fp32-nchw",
    "convtranspose": "convtranspose-n2-c4-k3-in5-kernel3-stride2-pad1-outpad1-bias-fp16-nhwc",
    "pool": "pool-max-n2-c3-in7x6-kernel3x3-stride2x2-pad1x1-bf16-nhwc",
    "bnorm": "bnorm-train-n3-c4-in5x3-eps0.001-fp32-nhwc",
    "rnn": "rnn-lstm-n3-t4-c5-h6-bidir-proj2-ragged-bf16",
}
# Runs scripts one after another, to start the framework once, and prints each exit status.
DRIVER = """
import faulthandler, runpy, sys
sys.modules.update(dict.fromkeys(["cudnn_conformance", "reference", "pytest"]))
{setup}
for path in sys.argv[1:]:
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as exit:
        faulthandler.cancel_dump_traceback_later()
        print("exit", exit.code, flush=True)
"""
FAULTY_CONV2D = """
import itertools, os, time, torch
real, calls = torch.nn.functional.conv2d, itertools.count(1)
def conv2d(*arguments):
    call, y = next(calls), real(*arguments)
    {fault}
    return y
torch.nn.functional.conv2d = conv2d
"""


def script(op, backend="torch", **changes):
    reference = getattr(import_module(f"reference.{op}"), op)
    module, settings = BACKENDS[backend].module, Settings("cpu")
    request = ScriptRequest(parse_case(CASES[op]), reference, module, settings, 0, 1, 60, {}, [])
    return write_script(replace(request, **changes))


def run(folder, backend, scripts, setup=""):
    if not BACKENDS[backend].installed:
        pytest.skip(f"needs {backend}")
    paths = [folder / f"script_{index}.py" for index in range(len(scripts))]
    for path, text in zip(paths, scripts, strict=True):
        path.write_text(text, encoding="utf-8")
    command = [sys.executable, "-c", DRIVER.format(setup=setup), *paths]
    environment = os.environ | {"PYTHONPATH": ""}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )


def exits(result):
    return [int(line[5:]) for line in result.stdout.splitlines() if line.startswith("exit ")]


def globals_read(table):
    yield from (s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    for child in table.get_children():
        yield from globals_read(child)


def globals_defined(tree):
    for node in tree.body:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)
            case ast.Assign(targets):
                names = (n for target in targets for n in ast.walk(target) if type(n) is ast.Name)
                yield from (name.id for name in names if isinstance(name.ctx, ast.Store))


def packages_imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." if node.level else node.module.partition(".")[0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("op", CASES)
def test_a_script_stands_alone(op, backend):
    text = script(op, backend)
    tree = ast.parse(text)
    compile(text, "script", "exec")
    defined = Counter(globals_defined(tree))
    read = set(globals_read(symtable.symtable(text, "script", "exec")))
    assert read - defined.keys() - set(dir(builtins)) == set()
    assert [name for name, times in defined.items() if times > 1] == []
    assert set(packages_imported(tree)) - sys.stdlib_module_names == {"numpy", backend}

    foreign = {"CaseError", "Conv", "ConvTranspose", "Pool", "BNorm", "Rnn"}
    foreign -= {base.__name__ for base in type(parse_case(CASES[op])).__mro__}
    assert foreign & defined.keys() == set()


def test_writing_imports_no_framework():
    program = (
        "import runpy, sys\n"
        f"tests = runpy.run_path({__file__!r})\n"
        "for backend in tests['BACKENDS']:\n"
        "    tests['script']('conv', backend)\n"
        "    assert backend not in sys.modules, backend\n"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


@pytest.mark.parametrize("backend", ["torch", "jax", "tensorflow"])
def test_scripts_pass_on_a_cpu(tmp_path, backend):
    ops = [op for op in CASES if (backend, op) != ("tensorflow", "rnn")]
    setup = "sys.modules['ml_dtypes'] = None" if backend == "torch" else ""
    result = run(tmp_path, backend, [script(op, backend, repeat=2) for op in ops], setup)
    expected = [line for op in ops for line in (f"PASSED {CASES[op]}", "exit 0")]
    assert result.stdout.splitlines() == expected, result.stderr


def test_planted_faults_fail(tmp_path):
    # An attempt makes two calls, one for each fill.
    fault = """
    if call == 5: y.data[1, 2, 0, 3] += 1
    if call == 7: raise RuntimeError("CUDNN_STATUS_EXECUTION_FAILED")
    if call in (11, 15): y.data *= 1 + 2**-22
    if call == 15: print(os.getenv("CUBLAS_WORKSPACE_CONFIG"), [os.getenv("CUDA_VISIBLE_DEVICES")])
    if call in (17, 19): y.data += 1e-4
    if call == 20: time.sleep(100)
    """
    scripts = [
        script("conv", repeat=3),
        script("conv"),
        script("conv", repeat=2),
        script("conv", settings=Settings("cpu", deterministic=True)),
        script("conv"),
        script("conv", algorithms={"fwd": Algorithm("winograd")}),
        script("conv", timeout=0.5),
    ]
    result = run(tmp_path, "torch", scripts, FAULTY_CONV2D.format(fault=fault))
    assert exits(result) == [1, 1, 0, 1, 1, 0], result.stdout + result.stderr
    assert "y (integer fill) has 1 of 252 elements wrong" in result.stdout
    assert f"FAILED {CASES['conv']}: 1 of 3 attempts were wrong" in result.stdout
    assert "RuntimeError: CUDNN_STATUS_EXECUTION_FAILED" in result.stderr
    assert ":4096:8 ['']" in result.stdout
    assert "y (real fill) differs in its bits" in result.stdout
    assert result.returncode == 1
    assert "Timeout (0:00:00.5" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "coding: utf-7 +AAo-raise SystemExit",
        "-*- coding: nonsense -*-",
        "a\nraise SystemExit\rraise SystemExit\r\nraise SystemExit",
        "a\fb\0c\x1b[2J\x1a\x85d\u2028e\u202e\udc80",
        "'''\"\"\" \\",
    ],
    ids=["utf-7", "coding", "line ends", "control characters", "quotes"],
)
def test_a_comment_stays_inert(text):
    hostile = script("bnorm", comment=[text, text, "cuDNN 9.19.0"])
    assert ast.dump(ast.parse(hostile.encode())) == ast.dump(ast.parse(script("bnorm")))
    assert all(line.isprintable() for line in hostile.split("\n"))
    assert "\n# cuDNN 9.19.0\n" in hostile


def test_names_keep_their_meaning_in_one_file(tmp_path, monkeypatch):
    package = tmp_path / "clashing"
    package.mkdir()
    (package / "state.py").write_text(
        "compare = 1\n"
        "def bump(step=compare):\n"
        "    global compare\n"
        "    compare += step\n"
        "class Holder:\n"
        "    compare = 5\n"
        "    def read(self):\n"
        "        return [compare for compare in [compare]][0], f'± {compare}'\n"
    )
    (package / "__init__.py").write_text(
        "from cudnn_conformance.backends.torch import conv\n"
        "from . import state\n"
        "def start(settings):\n"
        "    bump = state.bump\n"
        "    state.bump()\n"
        "    print(state.Holder().read(), state.Holder.compare)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    result = run(tmp_path, "torch", [script("conv", backend_module="clashing")])
    assert result.stdout.splitlines() == ["(2, '± 2') 5", f"PASSED {CASES['conv']}", "exit 0"]
