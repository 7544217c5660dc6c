"""The worker's side: start one backend, then answer requests until the connection closes."""

import ctypes
import faulthandler
import os
import platform
import random
import resource
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from importlib import import_module, metadata
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..allocator import reuse_freed_memory
from ..backends.common import CpuOnlyBuild, Fetch, Passes, Settings
from ..backends.direct import Trespass
from ..cases import Case, parse_case
from ..cases.fills import Fill, make_inputs
from ..cases.folding import is_folded
from ..libcudnn import candidate, discovery
from ..libcudnn.engine import Engine
from ..libcudnn.log import Call, Witness
from ..records.verdicts import Verdict
from . import stopwatch
from .allocation import Gauge
from .faults import describe, fault_of
from .messages import (
    Burst,
    Compile,
    Declined,
    Done,
    Fault,
    Framework,
    Invocation,
    Job,
    PassResult,
    Ping,
    Progress,
    Request,
    Staged,
    StartFailure,
    Sweep,
    Timed,
)
from .repeats import Repeats
from .timing import timed

PR_SET_PDEATHSIG = 1
WARM_UP = parse_case("conv-n1-c2-k2-in4x4-kernel3x3-fp32-nchw")


def main(module: str, descriptor: str, parent: str, cudnn: str = "") -> None:
    # Only the kernel can end a worker that hangs in a driver call when pytest is killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != int(parent):
        return
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    reuse_freed_memory()
    faulthandler.enable(all_threads=False)
    os.set_inheritable(int(descriptor), False)
    connection = Connection(int(descriptor))
    try:
        if cudnn:
            candidate.preload(Path(cudnn))
        server = Server(import_module(module), connection.recv())
        if cudnn:
            server.check_runs_on(Path(cudnn))
    except candidate.CandidateError as error:
        connection.send(StartFailure(str(error), is_the_librarys=True))
    except CpuOnlyBuild:
        connection.send(StartFailure("it was built without CUDA", cpu_only_build=True))
    except Exception as error:
        connection.send(StartFailure(describe(error)))
    else:
        connection.send(server.framework)
        with suppress(EOFError):
            while True:
                for message in server.answer(connection.recv()):
                    connection.send(message)
                connection.send(Done())


class Server:
    def __init__(self, backend: ModuleType, settings: Settings) -> None:
        self.backend = backend
        self.witness: Witness | None = None
        keras = next((own.version for own in metadata.distributions(name="keras")), None)
        self.framework = Framework(
            backend.start(settings), python=platform.python_version(), keras=keras
        )
        # Libraries load on first use, which must not count against a case's time.
        # If this fails, the cases will too, and with their shapes.
        self.runs_a_tiny_case()
        if settings.device == "gpu":
            cudnn = discovery.loaded()
            if cudnn is None:
                raise RuntimeError(
                    f"it did not load {discovery.SONAME}; only cuDNN 9 can be tested"
                )
            self.witness = Witness(cudnn)
            path = discovery.path_of(cudnn)
            self.framework = replace(self.framework, cudnn_version=cudnn.version, cudnn_path=path)

    def check_runs_on(self, folder: Path) -> None:
        if self.witness and hasattr(self.backend, "conv"):
            versions = {call.version for call in self.hear(self.run_tiny_case)}
            loaded = self.framework
            candidate.check_in_use(folder, loaded.cudnn_path, loaded.cudnn_version, versions)

    def run_tiny_case(self) -> None:
        for fetch in self.backend.conv(WARM_UP, make_inputs(WARM_UP, Fill.REAL, 0)):
            fetch()

    def runs_a_tiny_case(self) -> bool:
        try:
            self.run_tiny_case()
        except Exception:
            return False
        return True

    def answer(self, request: Request) -> Iterator[Any]:
        self.listen(to_calls=False)
        self.gauge = Gauge(self.witness is not None, sum(c.least_bytes for c in cases_in(request)))
        try:
            match request:
                case Job():
                    yield from self.run(request)
                case Compile(cases):
                    yield from self.compile(cases)
                case Sweep():
                    yield from self.run_sweep(request)
                case Burst():
                    yield from self.run_burst(request)
                case Timed(case):
                    yield timed(case, getattr(self.backend, case.op), self.hear, self.stopwatch())
                case Invocation(module, function, arguments):
                    yield getattr(import_module(module), function)(*arguments)
                case Ping():
                    yield self.runs_a_tiny_case()
        except Exception as error:
            complaints = self.witness.take_complaints() if self.witness else []
            may_refuse = isinstance(request, Job) and request.may_refuse
            fault = fault_of(error, complaints, self.gauge, may_refuse)
            yield replace(fault, calls=self.heard()) if isinstance(fault, Fault) else fault

    def listen(self, to_calls: bool) -> None:
        if self.witness:
            self.witness.listen(to_calls)

    def heard(self) -> list[Call]:
        return self.witness.take_calls() if self.witness else []

    def hear(self, work: Callable[[], object]) -> list[Call]:
        self.listen(to_calls=True)
        work()
        calls = self.heard()
        self.listen(to_calls=False)
        return calls

    def stopwatch(self) -> AbstractContextManager[stopwatch.Stopwatch]:
        if self.witness:
            return stopwatch.on_the_device(self.witness.cudnn.cuda_major)
        return nullcontext(stopwatch.on_the_host)

    def run(self, job: Job) -> Iterator[PassResult]:
        memory = [job.memory] if job.memory else []
        for index, inputs in enumerate(job.fills):
            passes = getattr(self.backend, job.case.op)(job.case, inputs, *memory)
            is_last = index == len(job.fills) - 1
            # In unusual memory the first call may be the last, and it must name its engine.
            self.listen(to_calls=is_last or bool(memory))
            for name in job.case.passes:
                if (index, name) not in job.left_out:
                    result = fetched(index, name, next(passes))
                    yield replace(result, calls=self.heard() * is_last)
            del passes  # or its tensors would stay while the next fill's are made

    def compile(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Fault]]:
        def compile_one(case: Case) -> None:
            shapes = case.input_shapes | case.upstream_shapes
            zeros = {name: np.zeros(s, case.storage(name).carrier) for name, s in shapes.items()}
            getattr(self.backend, case.op)(case, zeros)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            compiling = {case: threads.submit(compile_one, case) for case in cases}
        complaints = self.witness.take_complaints() if self.witness else []
        for case, future in compiling.items():
            if isinstance(error := future.exception(), Exception):
                fault = fault_of(error, complaints, self.gauge)
                # Any other outcome comes again, when the case runs.
                if isinstance(fault, Fault) and not is_declined(fault):
                    yield case, fault

    def run_sweep(self, sweep: Sweep) -> Iterator[Staged | list[PassResult] | Declined]:
        fits_at_once = not is_folded(sweep.case)
        stages = [self.backend.stage(sweep.case, *fill) for fill in sweep.fills if fits_at_once]
        yield Staged()
        heard: set[str | None] = set()
        repeats = Repeats()
        for engine in sweep.engines:
            # The call names a graph engine, so one of those per pass is proof enough. Only the log
            # tells which engine is behind an algorithm.
            listening = isinstance(engine.name, str) or engine.operation not in heard
            try:
                names = sweep.case.passes_of(engine.operation)
                if fits_at_once:
                    running = [stage(engine) for stage in stages]
                    for name in names:
                        yield [*map(repeats.shortened, self.run_pass(name, running, listening))]
                else:
                    yield from self.run_fill_by_fill(sweep, engine, names)
                heard.add(engine.operation)
            except Exception as error:
                fault = fault_of(error, [], self.gauge)
                if not isinstance(fault, Fault) or not is_declined(fault):
                    raise
                self.listen(to_calls=False)
                yield Declined(fault.message, fault.out_of_memory)

    def run_pass(self, name: str, running: list[Passes], listening: bool) -> list[PassResult]:
        """All fills are launched before any is fetched: on a shared GPU, each wait costs a turn."""
        fetches = [next(passes) for passes in running[:-1]]
        self.listen(to_calls=listening)
        fetches.append(next(running[-1]))
        calls = self.heard()
        results = [replace(fetched(i, name, fetch), calls=calls) for i, fetch in enumerate(fetches)]
        self.listen(to_calls=False)
        return results

    def run_fill_by_fill(
        self, sweep: Sweep, engine: Engine, names: Sequence[str]
    ) -> Iterable[list[PassResult]]:
        results: dict[str, list[PassResult]] = {name: [] for name in names}
        for index, fill in enumerate(sweep.fills):
            running = [self.backend.stage(sweep.case, *fill)(engine)]
            for name in names:
                results[name] += [
                    replace(r, fill=index) for r in self.run_pass(name, running, True)
                ]
            del running
        return results.values()

    def run_burst(self, burst: Burst) -> Iterator[Progress | list[list[PassResult]]]:
        running = {}
        for number, job in enumerate(burst.jobs):
            yield Progress(number, "fwd")
            for index, inputs in enumerate(job.fills):
                passes = getattr(self.backend, job.case.op)(job.case, inputs)
                running[number, index] = (iter(job.case.passes), passes)

        turns = [key for key in running for _ in burst.jobs[key[0]].case.passes]
        random.Random(burst.seed).shuffle(turns)
        launched: list[tuple[int, int, str, Fetch]] = []
        for number, index in turns:
            names, passes = running[number, index]
            yield Progress(number, name := next(names))
            launched.append((number, index, name, next(passes)))

        results: list[list[PassResult]] = [[] for _ in burst.jobs]
        for number, index, name, fetch in sorted(launched, key=lambda launch: launch[:2]):
            yield Progress(number, name)
            results[number].append(fetched(index, name, fetch))
        yield results


def cases_in(request: Request) -> Sequence[Case]:
    match request:
        case Job(case) | Sweep(case) | Timed(case):
            return [case]
        case Compile(cases):
            return cases
        case Burst(jobs):
            return [job.case for job in jobs]
        case Invocation(arguments=arguments):
            return [argument for argument in arguments if isinstance(argument, Case)]
    return []


def fetched(fill: int, name: str, fetch: Fetch) -> PassResult:
    try:
        return PassResult(fill, name, fetch(), [])
    except Trespass as trespass:
        return PassResult(fill, name, trespass.tensors, [], trespass.offences)


def is_declined(fault: Fault) -> bool:
    return fault.verdict is Verdict.UNSUPPORTED or fault.out_of_memory


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # a framework's own shutdown can take seconds, or hang
