"""What every op must have, and that a new one needs no edit to any file that is there."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks.detection.faults import FAULTS
from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.ops import OPS, parse_case
from cudnn_conformance.ops.fuzzing import fuzzed
from cudnn_conformance.records.keys import BACKEND_NAMES
from tests.runs import ROOT, Run

TOY = {
    "cudnn_conformance/ops/gain/__init__.py": """
from dataclasses import dataclass

from ...cases.dice import spatial
from ...cases.folding import effort_as_drawn
from ...cases.spatial import SpatialCase
from ...cases.views import views_of_each_tensor
from ...numerics.fills import integers_and_reals, values
from ...numerics.folded import plain_or_folded
from ..op import Engines, Op, by_names, each_pass_by_name, no_allowance

@dataclass(frozen=True, kw_only=True)
class Gain(SpatialCase):
    op = "gain"
    words = ("n", "c", "size", "factor", "negated", "dtype", "layout")
    factor: float = 2.0
    negated: bool = False

    input_shapes = property(lambda self: {"x": (self.n, self.c, *self.size)})
    upstream_shapes = property(lambda self: {"dy": self.input_shapes["x"]})
    parameters = property(lambda self: {"factor": self.factor * (-1) ** self.negated})

    def validate(self):
        pass

OP = Op(
    case_type=Gain,
    place=99,
    canary="gain-n1-c1-in1-fp32-nchw",
    fills=integers_and_reals,
    draw=lambda case, fill, rng: {
        name: values(case.input_shapes["x"], fill, rng) for name in ("x", "dy")
    },
    bounds=lambda case, problem: {
        name: 2 * case.precision.storage.unit * abs(right) + case.precision.storage.smallest
        for name, right in problem.expected.items()
    },
    trials=plain_or_folded,
    allowance=no_allowance,
    proof=each_pass_by_name,
    log=by_names({"cudnnScaleTensor": "fwd"}, {}, lambda message: []),
    effort=effort_as_drawn,
    not_repeatable_in=lambda case: (),
    fuzzer=lambda dice: Gain(c=dice.size(9), **spatial(dice)),
    fuzz_weight=100,
    engines=Engines("gain", {}, (), lambda case, only: [], lambda case, only: case),
    non_finite=lambda case: {"x": ()},
    views=views_of_each_tensor,
    not_covered=(),
)
""",
    "reference/gain.py": """
def gain(x, dy, *, factor):
    return {"y": factor * x, "dx": factor * dy}
""",
    "suites/test_gain.py": """
import pytest

from cudnn_conformance.plugin.session import assert_conforms
from reference.gain import gain

@pytest.mark.conformance(op="gain", cases=lambda tier: [], reference=gain)
def test_gain(record):
    assert_conforms(record)
""",
    # It forgets `negated`.
    "cudnn_conformance/backends/torch/gain.py": """
from .programs import differentiate, upload

def run(case, inputs):
    return differentiate(case, upload(case, inputs), lambda case, x: {"y": case.factor * x})
""",
}


# The frameworks that have no such function.
WITHOUT = {"gridsample": {"tensorflow"}, "ctc": {"jax"}}


def lacks(name):
    package, backends = ROOT / "cudnn_conformance", {*BACKEND_NAMES} - WITHOUT.get(name, set())
    files = [ROOT / f"reference/{name}.py", ROOT / f"suites/test_{name}.py"]
    files += [ROOT / f"suites/cases/{name}.py"]
    files += [package / f"backends/{backend}/{name}.py" for backend in backends]
    files += [package / f"repro/templates/{part}/{name}.j2" for part in ("inputs", *backends)]
    yield from (str(file.relative_to(ROOT)) for file in files if not file.exists())
    if f"\n{name}-" not in (ROOT / "docs/cases.md").read_text():
        yield "its id in docs/cases.md"
    if parse_case(OPS[name].canary).op != name:
        yield "a canary of its own"
    if not any(case.op == name for case in fuzzed(200, seed=0)):
        yield "fuzzed cases"
    if not any(name in fault.ops for fault in FAULTS):
        yield "planted faults in benchmarks/detection/faults/"


@pytest.mark.parametrize("name", OPS)
def test_an_op_lacks_nothing(name):
    assert [*lacks(name)] == []


def test_records_know_every_backend():
    assert tuple(BACKENDS) == BACKEND_NAMES


@pytest.mark.skipif(not (find_spec("torch") and find_spec("jax")), reason="needs torch and jax")
def test_a_new_op_is_a_folder_a_reference_a_suite_and_a_backend_file(suites, tmp_path):
    copy = tmp_path / "copy"
    for name in ("cudnn_conformance", "reference", "suites"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(ROOT / name, copy)
    for name, text in TOY.items():
        (copy / name).parent.mkdir(exist_ok=True)
        with (copy / name).open("x") as file:
            file.write(text)

    def command(*words):
        return subprocess.run(
            [sys.executable, "-m", *words],
            cwd=copy,
            env=suites.environment() | {"PYTHONPATH": str(copy)},
            capture_output=True,
            text=True,
        )

    wrong = "gain-n2-c3-in4-factor0.5-negated-fp16-nhwc"
    options = ["--case", "GAIN n2 c3 in4 negated factor0.5 fp16 nhwc", "--fuzz", "5", "-k", "gain"]
    options += ["--backend", "torch,jax", "--device", "cpu", "--report-dir", "run"]
    done = command("pytest", "suites", *options)
    records = Run(done.returncode, done.stdout, copy / "run").records
    assert {(r["backend"], r["origin"], r["verdict"]) for r in records} == {
        ("torch", "user", "mismatch"),
        ("torch", "fuzz", "pass"),
        ("jax", "user", "unsupported"),
        ("jax", "fuzz", "unsupported"),
    }, done.stdout
    assert f"--case {wrong} --backend torch" in done.stdout
    assert "\ngain " in done.stdout  # its row of the table
    gate = command("cudnn_conformance", "gate", "run", "run", "--allow-cpu", "--format", "json")
    assert json.loads(gate.stdout)["not_tested"]["ops"] == [*OPS]
