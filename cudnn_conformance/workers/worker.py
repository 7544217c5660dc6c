"""pytest's side of a worker: start it, hand it jobs, and notice when it dies or hangs."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..backends import Backend
from ..backends.common import Settings
from ..host.bytecode import with_bytecode_in
from ..host.children import EXIT_SECONDS, how_it_ended, killer_of, with_this_package
from ..host.gpus import Gpu
from ..host.memory import resident_bytes
from ..host.terminal import printable, printable_lines
from ..libcudnn.status import status_of
from ..numerics import Verdict
from .line import Line
from .messages import (
    BackendBug,
    Done,
    Execution,
    Fault,
    Framework,
    Invocation,
    Job,
    Ping,
    Request,
    StartFailure,
    Timed,
)

START_SECONDS = 300
RETRIED_STARTS = 3  # beside other processes, any of which may fill the card for a moment
# cuDNN and the frameworks keep every kernel and plan that they have used, so a worker only grows.
MOST_PRIVATE_BYTES = 2 * 2**30
# What a worker holds of a card: its context, cuDNN's kernels, and a large case.
CARD_BYTES = 2 * 2**30
STDERR_TAIL_BYTES = 4000
# XLA prints a long backtrace after its reason for aborting.
FAILED_CHECK, BACKTRACE_BYTES = re.compile(r"Check failed: .{1,300}"), 2**16
# These would turn sound cases into errors. JAX has hundreds, so those that stay are named instead:
# its numerics, and where it finds its libraries. Its cache could hold another cuDNN's programs, as
# could those of torch.compile.
UNFIT = re.compile(
    r"PYTHONWARNINGS|CUPY_GPU_MEMORY_LIMIT|TF_ENABLED_DEVICE_TYPES"
    r"|TORCHINDUCTOR_(FX_GRAPH|AUTOGRAD)(_REMOTE)?_CACHE"
    r"|JAX_(?!DEFAULT_MATMUL_PRECISION|SKIP_CUDA_)\w+"
)


class HarnessError(Exception):
    """A fault of this project, which says nothing about cuDNN."""


class StartError(Exception):
    def __init__(self, backend: Backend, failure: StartFailure) -> None:
        words = printable(" ".join(failure.message.split()))
        super().__init__(f"{backend.name} cannot run: {words}")
        self.backend, self.failure = backend.name, failure


class Worker:
    """Starts in the background, so that several can load their frameworks at once."""

    def __init__(self, backend: Backend, settings: Settings, gpu: Gpu | None) -> None:
        self.backend, self.settings, self.gpu = backend, settings, gpu
        self.inherited: tuple[Job, Execution] | None = None  # done by a worker that had to leave
        self.start()

    def start(self) -> None:
        """Also after `close`, to go on in a new process."""
        self.framework: Framework | None = None
        self.history: list[Any] = []  # the checks that it has run
        self.compiled: set[Any] = set()  # the cases of its latest `Compile`
        self.has_raised = False
        self.held_bytes = 0  # of the card, after its latest answer
        self.begun: Job | None = None  # sent ahead of its turn
        self.stderr = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.connection, theirs = Line.pair()
        self.connection.send(replace(self.settings, backend=self.backend.name))
        arguments = (self.backend.module, str(theirs.fileno()), str(os.getpid()))
        with theirs:
            self.process = subprocess.Popen(
                [*serve_command(self.backend.python), *arguments, self.backend.cudnn or ""],
                stdin=subprocess.DEVNULL,
                stdout=self.stderr,
                stderr=self.stderr,
                pass_fds=[theirs.fileno()],
                env=environment(self.backend, self.settings, self.gpu),
                start_new_session=True,  # or Ctrl-C would kill it first, and read as a crash
            )

    def ready(self) -> Framework:
        retries = RETRIED_STARTS if self.settings.has_neighbours else 0
        while self.framework is None:
            message = self.receive(START_SECONDS, time.monotonic())
            if isinstance(message, Framework):
                self.framework = message
                break
            error = StartError(self.backend, self.as_start_failure(message))
            self.close()
            if not (retries and self.gpu and may_be_crowded_out(message, self.gpu)):
                raise error
            warnings.warn(f"Tried again, as the card may have been full: {error}", stacklevel=1)
            retries -= 1
            self.gpu.wait_until_free(CARD_BYTES, START_SECONDS / RETRIED_STARTS)
            self.start()
        return self.framework

    def as_start_failure(self, message: StartFailure | Fault) -> StartFailure:
        if isinstance(message, StartFailure):
            return message
        last_words = self.stderr_tail().partition("Fatal Python error")[0].splitlines()[-3:]
        return StartFailure(": ".join([message.message, *last_words]))

    @property
    def is_idle(self) -> bool:
        return self.framework is not None and not (self.closed or self.begun or self.inherited)

    @property
    def is_overgrown(self) -> bool:
        on_the_host = resident_bytes(self.process.pid).private
        return self.is_idle and (on_the_host > MOST_PRIVATE_BYTES or self.held_bytes > CARD_BYTES)

    def send(self, request: Request) -> None:
        self.ready()
        self.stderr.truncate(0)
        with suppress(ConnectionError):  # the reason shows when we listen
            self.connection.send(request)

    def begin(self, job: Job, timeout: float) -> None:
        """The answers wait until the same job is `run`."""
        self.send(job)
        self.begun, self.timeout = job, timeout

    def finish(self) -> None:
        """Before it is closed, so that no failure of the job that it has begun goes unseen."""
        if (job := self.begun) and not self.closed:
            self.inherited = job, self.run(job, self.timeout)

    def run(self, job: Job, timeout: float) -> Execution:
        inherited, self.inherited = self.inherited, None
        if inherited and inherited[0].is_same(job):
            return inherited[1]
        return Execution(*self.request(job, timeout))

    def ask(self, request: Timed | Invocation | Ping, timeout: float) -> Any:
        """The answer, or a fault."""
        answers, fault = self.request(request, timeout)
        return fault or answers[0]

    def request(self, request: Request, timeout: float) -> tuple[list[Any], Fault | None]:
        """The answers, and what cut them short."""
        answers = list(self.answers(request, timeout))
        fault = answers.pop() if answers and isinstance(answers[-1], Fault) else None
        return answers, fault

    def answers(
        self, request: Request, timeout: float, each: bool = False, grace: float = 0
    ) -> Iterator[Any]:
        """As they come, with any fault last. A worker that died or hangs is closed.

        The time is for all of them together, or for `each`. The first has `grace` on top.
        """
        if self.begun and not self.begun.is_same(request):  # its test was skipped, or given away
            self.close()
            self.start()
        if not self.begun:
            self.send(request)
        self.begun = None
        began, fault = time.monotonic(), None
        while not self.closed:
            if isinstance(message := self.receive(timeout + grace, began), Done):
                self.held_bytes = message.held_bytes
                break
            if isinstance(message, BackendBug):
                self.close()
                traceback = printable_lines(message.traceback)
                raise HarnessError(f"the {self.backend.name} backend failed:\n{traceback}")
            if isinstance(message, Fault):
                is_declined = message.verdict is Verdict.UNSUPPORTED
                latest = message if is_declined else self.examined(message)
                fault = fault if fault and fault.verdict is Verdict.ERROR else latest
            else:
                yield message
                began, grace = (time.monotonic(), 0) if each else (began, grace)
        if fault:
            yield fault

    def close_if_broken(self, timeout: float) -> None:
        """After an error, which may have broken its CUDA context."""
        if not self.closed and self.ask(Ping(), timeout) is not True:
            self.close()

    def examined(self, fault: Fault) -> Fault:
        stderr = self.stderr_tail()
        status = status_of(fault.message, fault.complaints, stderr)
        free = self.gpu.free_bytes() if self.gpu else None
        self.has_raised = True
        if fault.verdict is Verdict.CRASH:
            checks = FAILED_CHECK.findall(self.stderr_tail(BACKTRACE_BYTES))
            fault = replace(fault, message=": ".join([fault.message, *checks[-1:]]))
        if fault.verdict is not Verdict.ERROR:
            self.close()
        return replace(fault, status=status, stderr=stderr, free_gpu_bytes=free)

    def receive(self, timeout: float, began: float) -> Any:
        try:
            if self.connection.poll(max(began + timeout - time.monotonic(), 0)):
                return self.connection.recv()
        except (EOFError, OSError):
            return self.crash()
        return Fault(Verdict.TIMEOUT, f"no answer within {timeout:g} s")

    def crash(self) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        code = self.process.returncode
        return Fault(Verdict.CRASH, f"the worker {how_it_ended(code)}", signal=killer_of(code))

    def stderr_tail(self, most: int = STDERR_TAIL_BYTES) -> str:
        size = os.fstat(self.stderr.fileno()).st_size
        tail = os.pread(self.stderr.fileno(), most, max(size - most, 0))
        return tail.decode(errors="replace").strip()

    @property
    def closed(self) -> bool:
        return self.connection.closed

    def kill(self) -> None:
        if not self.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        self.connection.close()
        self.stderr.close()


def may_be_crowded_out(message: StartFailure | Fault, gpu: Gpu) -> bool:
    """The frameworks' errors do not say so. A crash takes evidence, and a hang is never excused."""
    if isinstance(message, StartFailure):
        return True
    free = gpu.free_bytes()
    return message.verdict is Verdict.CRASH and free is not None and free < CARD_BYTES


def serve_command(python: str | None) -> list[str]:
    if python:
        return [python, "-P", str(Path(__file__).with_name("elsewhere.py"))]
    return [sys.executable, "-P", "-m", f"{__package__}.serve"]


def environment(backend: Backend, settings: Settings, gpu: Gpu | None) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if not UNFIT.fullmatch(name)}
    variables = variables if backend.python else with_this_package(variables)
    if backend.bytecode and not backend.python:
        variables = with_bytecode_in(backend.bytecode, variables)
    if gpu and not variables.get("CUDA_VISIBLE_DEVICES", "").startswith("MIG"):
        variables["CUDA_VISIBLE_DEVICES"] = gpu.uuid
    variables.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # or idle threads spin on the others' cores
    variables.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # compilers fault in pages
    if settings.device == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = ""
    if settings.deterministic:
        variables.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuDNN's RNNs call cuBLAS
    return variables
