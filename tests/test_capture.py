"""`capture`, on programs that log what cuDNN logged, on cuDNN without a GPU, and on a GPU."""

import os
import shlex
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from cudnn_conformance.capture import logs
from cudnn_conformance.capture.ledger import Ledger
from cudnn_conformance.ops.lists import read_case_file
from tests import forking
from tests.runs import ROOT, wait_for
from tests.test_import import DUMPED, TORCH_CASES, log

PROGRAM = [sys.executable, str(ROOT / "tests/standins/logging_program.py")]
HAS_THE_WHEEL = any(Path(entry, "nvidia/cudnn/lib/libcudnn.so.9").exists() for entry in sys.path)


class Capture:
    def __init__(self, folder):
        self.file = folder / "cases.txt"

    def words(self, *command, options=()):
        own = [sys.executable, "-m", "cudnn_conformance", "capture", "-o", self.file, *options]
        return [*own, "--", *command]

    def __call__(self, *command, options=(), **settings):
        words = self.words(*command, options=options)
        return forking.run(words, ROOT, timeout=120, **settings)

    @property
    def cases(self):
        return [case.id for case in read_case_file(self.file)]


@pytest.fixture
def capture(tmp_path):
    return Capture(tmp_path)


def test_the_cases_of_all_processes_are_counted_in_a_case_file(capture):
    child = shlex.join([*PROGRAM, "torch.log"])
    run = capture(
        "sh", "-c", f"{child} & {child} torch.log; wait; cat; echo err >&2", input=b"out\n"
    )
    assert (run.returncode, run.stdout, run.stderr.split()[0]) == (0, "out\n", "err")
    assert capture.cases == TORCH_CASES
    text = capture.file.read_text()
    assert f"{TORCH_CASES[1]}  # 9 calls: fwd 3, dgrad 3, wgrad 3\n" in text
    assert "3 calls: fwd 3; with further fusion" in text


def test_work_without_an_id_is_counted_in_the_file_and_on_the_terminal(capture, tmp_path):
    log = (ROOT / "tests/logs/pool_forward.log").read_text()
    (other := tmp_path / "softmax.log").write_text(log.replace("Pooling", "Softmax"))
    run = capture(*PROGRAM, str(other), "torch.log")
    for where in (capture.file.read_text(), run.stderr):
        assert "No case id for cudnnSoftmaxForward: 1 call" in where


def test_a_failed_launch_gives_the_reason_the_descriptor_and_the_suspects(capture):
    run = capture(*PROGRAM, "launch_failed.log", "!sys.exit(3)")
    assert run.returncode == 3
    for said in ("device-side assert triggered", f"The case: {DUMPED}", "dimA: [2,8,10,10]"):
        assert said in run.stderr
        assert said in capture.file.read_text()
    assert "bnorm-train-n3-c4-in7x5-fp32-nchw (cuDNN's bwd)" in run.stderr.partition("suspects")[2]
    assert DUMPED in capture.cases


def test_an_abort_blames_no_harmless_warning_but_names_the_last_calls(capture):
    run = capture(*PROGRAM, "torch.log", "!os.abort()")
    assert run.returncode == 128 + signal.SIGABRT
    assert "was killed by SIGABRT" in run.stderr
    assert "canRunSemiPersist" not in run.stderr
    assert f"  {TORCH_CASES[-1]} (cuDNN's fwd)" in run.stderr.partition("suspects")[2]


def test_an_error_that_the_program_survived_is_no_cause(capture):
    run = capture(*PROGRAM, "launch_failed.log", "torch.log", "!sys.exit(1)")
    assert "Error in cudnnBackendExecute" in run.stderr
    assert "It was given" not in run.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once_and_the_cases_are_kept(capture, send):
    counting = (
        "!import signal, time; got = []; signal.signal(15, lambda *_: got.append(1))\n"
        "print(flush=True)\nwhile not got: time.sleep(0.01)\ntime.sleep(1); sys.exit(len(got))"
    )
    words = capture.words(*PROGRAM, "torch.log", counting)
    with subprocess.Popen(
        words, cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGTERM)
        assert process.wait(30) == 1
    assert capture.cases == TORCH_CASES


def test_a_process_that_outlives_the_program_fills_no_disk(capture, tmp_path):
    begun, done = tmp_path / "begun", tmp_path / "done"
    outliving = (
        f"!import time; Path({str(begun)!r}).touch()\n"
        "while destination.exists(): time.sleep(0.1)\n"
        "log.write(100 * text)\n"
        "for _ in range(600):\n"
        f"    if os.fstat(log.fileno()).st_blocks < 100: sys.exit(Path({str(done)!r}).touch())\n"
        "    time.sleep(0.1)"
    )
    child = f"{shlex.join([*PROGRAM, 'torch.log', outliving])} >/dev/null 2>&1"
    run = capture("sh", "-c", f"{child} & until [ -e {begun} ]; do sleep 0.1; done")
    assert "is still running" in run.stderr
    wait_for(done.exists)


def test_a_program_that_removes_the_log_keeps_its_status(capture):
    run = capture(*PROGRAM, "!import shutil; shutil.rmtree(destination.parent); sys.exit(7)")
    assert (run.returncode, "was removed" in run.stderr) == (7, True)


def test_silent_processes_keep_their_refusal_but_not_their_log(tmp_path):
    followed = logs.Logs(tmp_path, Ledger())
    for process in range(logs.AWAKE + 5):
        (tmp_path / str(process)).write_text(log("too_long.log"))
        followed.read_some()
    assert sum(bool(one.splitter.log) for one in followed.listeners.values()) == logs.AWAKE
    assert "The case: rnn-lstm-n2-t65536-c4-h8-tf32" in followed.listeners["0"].last_words()


def test_the_log_takes_no_disk_once_it_is_read(capture):
    wait = "import time\nwhile destination.stat().st_blocks > 100: time.sleep(0.1)"
    report = "!print(destination.stat().st_size, 512 * destination.stat().st_blocks)"
    run = capture(
        *PROGRAM, "torch.log", "!for _ in range(499): log.write(text)", f"!{wait}", report
    )
    written, held = map(int, run.stdout.split())
    assert held < 10**5 < 10**7 < written
    assert f"{TORCH_CASES[0]}  # 500 calls" in capture.file.read_text()


def test_a_log_that_grows_too_fast_is_skipped_and_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_UNREAD_BYTES", 10**6)
    monkeypatch.setattr(logs, "CHUNK_BYTES", 2 * 10**5)
    followed = logs.Logs(tmp_path, Ledger())
    size = (tmp_path / "1").write_text(log("torch.log") * 100)
    followed.finish()
    assert followed.skipped_bytes == size - logs.CHUNK_BYTES
    assert {case.id for case in followed.ledger.cases()} == {*TORCH_CASES}


def test_the_programs_name_stays_a_comment(capture, tmp_path):
    (program := tmp_path / "a\n\x1b\rconv-nonsense").symlink_to("/bin/sh")
    capture(program, "-c", shlex.join([*PROGRAM, "torch.log"]))
    assert capture.cases == TORCH_CASES


EARLIER = f"# cuDNN's calls in: python train.py\n{DUMPED}  # 2 calls: fwd 2\n\n# No case id for x\n"


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("false", 1), ("true", 0)])
def test_an_empty_result_replaces_no_earlier_file(capture, program, code):
    capture.file.write_text(EARLIER)
    assert (capture(program).returncode, capture.file.read_text()) == (code, EARLIER)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"{DUMPED}\n", ()),
        ("import torch\n", ()),
        (f"{EARLIER}{DUMPED}\n", ()),
        (EARLIER, ["--errors-only"]),
    ],
    ids=["a list", "a script", "a capture with a line added", "another kind of capture"],
)
def test_a_file_that_capture_did_not_write_is_refused_at_once(capture, text, options):
    capture.file.write_text(text)
    run = capture("echo", "ran", options=options)
    assert (run.returncode, run.stdout, capture.file.read_text()) == (2, "", text)
    assert "did not write; name a new file" in run.stderr


def test_a_file_that_the_program_wrote_meanwhile_stays(capture):
    run = capture(*PROGRAM, "torch.log", f"!Path({str(capture.file)!r}).write_text('weights')")
    assert (run.returncode, capture.file.read_text()) == (2, "weights")
    assert TORCH_CASES[0] in run.stderr


def test_a_new_capture_replaces_an_earlier_one_and_names_only_the_program(capture):
    capture.file.write_text(EARLIER)
    capture(*PROGRAM, "torch.log", "!'--hf-token hf_secret'")
    assert capture.cases == TORCH_CASES
    heading = capture.file.read_text().splitlines()[0]
    assert heading == f"# cuDNN's calls in: {Path(sys.executable).name}"


def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(capture):
    capture.file = capture.file / "below"
    run = capture("echo", "ran")
    assert (run.returncode, run.stdout, "cannot write" in run.stderr) == (2, "", True)


def test_a_program_without_cudnn_is_told_so(capture):
    assert "did not use cuDNN 9" in capture("true").stderr


@pytest.mark.skipif(not HAS_THE_WHEEL, reason="needs cuDNN's wheel")
@pytest.mark.parametrize("options", [(), ("--errors-only",)])
def test_cudnn_itself_logs_where_it_is_told(capture, tmp_path, options):
    refused = (
        "from cudnn_conformance.libcudnn import binding, discovery\n"
        "binding.TensorLayout(0, (2, 0, 8, 8), (64, 64, 8, 1)).descriptor(discovery.load())"
    )
    (odd := tmp_path / "100%Y").mkdir()
    run = capture(
        sys.executable, "-c", refused, options=options, env=os.environ | {"TMPDIR": str(odd)}
    )
    assert run.returncode == 1
    assert "cuDNN refused cudnnSetTensorNdDescriptor with CUDNN_STATUS_BAD_PARAM" in run.stderr
    assert ("dimA: [2,0,8,8]" in run.stderr) == (not options)


HOOKED_RESNET = """
from torch import nn
from benchmarks.networks import WORKLOADS, training_step
from tests.resnet import resnet50

def report(module, inputs):
    n, c, *size = inputs[0].shape
    words = lambda **axes: "".join(f" {name}{a}x{b}" for name, (a, b) in axes.items())
    if isinstance(module, nn.Conv2d):
        window = words(kernel=module.kernel_size, stride=module.stride, pad=module.padding)
        print(f"conv n{n} c{c} k{module.out_channels} fp16 nhwc", words(**{"in": size}), window)
    if isinstance(module, nn.BatchNorm2d):
        print(f"bnorm train n{n} c{c} fp16 nhwc", words(**{"in": size}))

nn.modules.module.register_module_forward_pre_hook(report)
training_step(WORKLOADS["resnet50"]._replace(build=resnet50))[1]()
"""
JAX_STEP = """
import jax, jax.numpy as jnp
def loss(w, b, x):
    order = ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(x, w, (2, 2), [(1, 1)] * 2, dimension_numbers=order)
    return jnp.square(jax.nn.relu(y + b)).sum()
tensors = (jnp.ones(shape, "float16") for shape in [(3, 3, 8, 16), (16,), (4, 15, 15, 8)])
jax.block_until_ready(jax.jit(jax.grad(loss, (0, 2)))(*tensors))
"""


@pytest.mark.gpu
@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
def test_a_resnet_step_gives_just_the_layers_that_its_hooks_report(capture, tmp_path):
    run = capture(sys.executable, "-c", HOOKED_RESNET)
    (hooked := tmp_path / "hooked.txt").write_text(run.stdout)
    assert sorted(capture.cases) == sorted({case.id for case in read_case_file(hooked)})
    assert len(capture.cases) == 23 + 12


@pytest.mark.gpu
@pytest.mark.skipif(not find_spec("jax"), reason="needs jax")
def test_a_jax_step_gives_its_fused_convolution_and_the_plain_one(capture):
    run = capture(
        sys.executable, "-c", JAX_STEP, env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    )
    # XLA fuses the bias, but not the relu, whose input the gradient needs.
    layer = "conv-n4-c8-k16-in15x15-kernel3x3-stride2x2-pad1x1"
    assert sorted(capture.cases) == [f"{layer}-bias-fp16-nhwc", f"{layer}-fp16-nhwc"], run.stderr
