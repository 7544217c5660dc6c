"""The wrappers around the kernels, and when they take a closer look."""

import os
import pkgutil
import random
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.util import Finalize
from pathlib import Path
from secrets import token_hex
from typing import Any

import torch
from torch import Tensor

from ...cases import CaseError
from ..tally import Event, Tally
from . import ops
from .calls import ALIGNMENT, Call, as_tuple, tensors_among
from .comparing import Comparer
from .examiner import Examiner
from .kernels import Kernel
from .pending import Pending
from .saving import Shelf, first_line

# Recomputing may take these shares of the program's time. First calls have a head start.
FIRST_SHARE, FIRST_SECONDS, LATER_SHARE = 0.05, 120, 0.01
LATER_CHANCE = 1 / 64  # so that the time is not always spent on the same layer
ROUTINE_PRODUCTS = 2**33  # on the host, unless a result is not finite
CLOSE_CALLS = 100
MOST_SIGNATURES = 100_000
SAVE_SECONDS = 1
CUDNN_ERROR = re.compile(r"(?i)cudnn|CUDA error|unable to find an engine")
REGISTERED: list[Any] = []  # a library that is freed takes its kernels along


@dataclass(slots=True)
class Signature:
    """Of the calls whose arguments are alike in all but their values."""

    is_watched: bool
    is_affordable: bool = True
    calls: int = 0
    close_calls: int = 0  # so many more are checked at once, while their inputs are surely whole


def signature_of(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.data_ptr() % ALIGNMENT
    return tuple(map(signature_of, value)) if isinstance(value, list) else value


class Watcher:
    def __init__(self, settings: dict[str, Any], references: str) -> None:
        self.settings, self.comparer = settings, Comparer(references)
        self.after_a_backward_pass = torch._disable_dynamo(lambda: self.settle_all())
        self.begin()
        os.register_at_fork(after_in_child=self.begin)

    def begin(self) -> None:
        settings, self.tally = self.settings, Tally()
        shelf = Shelf(Path(settings["folder"]), settings["most_bytes"])
        self.examiner = Examiner(self.comparer, shelf, self.tally)
        self.file = Path(settings["tallies"], f"{time.time_ns()}-{token_hex(4)}.json")
        self.signatures: dict[Any, Signature] = {}
        self.streams: dict[Any, Pending] = {}
        self.lock, self.dice = threading.RLock(), random.Random(0)
        self.began = self.saved = self.first_seconds = self.later_seconds = 0.0
        self.backward_pass = -1

    def wrapper_of(self, kernel: Kernel) -> Callable[..., Any]:
        name, _, overload = kernel.operator.partition(".")
        operator = getattr(getattr(torch.ops.aten, name), overload or "default")
        original, schema = torch.library.get_kernel(operator, kernel.device), operator._schema
        names, is_cuda = [own.name for own in schema.arguments], kernel.device == "CUDA"

        def call_of(keys: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Call:
            arguments = dict(zip(names, given, strict=False)) | named
            return Call(kernel, partial(original.call_boxed, keys), schema, arguments)

        def wrapper(keys: Any, *given: Any, **named: Any) -> Any:
            try:
                outputs = original.call_boxed(keys, *given, **named)
            except RuntimeError as error:
                if CUDNN_ERROR.search(str(error)) and "out of memory" not in str(error):
                    self.note_error(call_of(keys, given, named), error)
                raise
            with self.lock:
                try:
                    if is_cuda and torch.cuda.is_current_stream_capturing():
                        self.note_unwatched("they were captured in a CUDA graph")
                    else:
                        self.follow(call_of(keys, given, named), as_tuple(outputs))
                except Exception as error:  # the program goes on as it would have
                    self.note_unwatched(first_line(error))
            return outputs

        return torch._disable_dynamo(wrapper)

    def start(self) -> None:
        """At the first call, as a forked child drops what its parent would do at exit."""
        self.began = time.monotonic()
        Finalize(None, self.finish, exitpriority=0)

    def note_unwatched(self, why: str) -> None:
        if not self.began:
            self.start()
        self.tally.note(Event.UNWATCHED, why=why)

    def note_error(self, call: Call, error: BaseException) -> None:
        with self.looking(call):
            self.tally.note(Event.WATCHED)
            if call.reading:
                self.examiner.report_error(call, error)
        self.save()

    def follow(self, call: Call, outputs: tuple[Any, ...]) -> None:
        if not self.began:
            self.start()
        values = call.arguments.values()
        key = (call.kernel.operator, torch._C._get_cudnn_enabled(), *map(signature_of, values))
        signature = self.signatures.get(key) or self.meet(key, call)
        if not signature.is_watched:
            return
        self.tally.counts[Event.WATCHED] += 1
        signature.calls += 1
        if self.is_due(signature):
            self.recompute(call, outputs, signature)
            return
        inputs = tensors_among(values)
        results = tensors_among([outputs[place] for place in call.kernel.checked])
        pending = self.pending_for(inputs[0])
        is_full = pending.add((call, signature), inputs, results)
        if signature.close_calls:
            signature.close_calls -= 1
            self.settle(pending, latest=(call, outputs))
        elif is_full:
            self.settle(pending)
        elif (task := torch._C._current_graph_task_id()) not in (-1, self.backward_pass):
            # Before the optimizer changes the weights.
            self.backward_pass = task
            engine = torch.autograd.Variable._execution_engine
            engine.queue_callback(self.after_a_backward_pass)

    def meet(self, key: Any, call: Call) -> Signature:
        if len(self.signatures) >= MOST_SIGNATURES:
            self.signatures.clear()
        try:
            with torch.no_grad():
                reading = call.reading
        except CaseError as error:
            raise CaseError(f"{call.kernel.operator}: {error}") from None
        signature = self.signatures[key] = Signature(reading is not None)
        if reading:
            self.examiner.meet(call)
            is_quick = reading.recompute or reading.case.products <= ROUTINE_PRODUCTS
            signature.is_affordable = bool(is_quick and reading.judges_values)
        return signature

    def is_due(self, signature: Signature) -> bool:
        elapsed, every = time.monotonic() - self.began, self.settings["every"]
        if signature.calls == 1:
            has_time = every or self.first_seconds < FIRST_SECONDS + FIRST_SHARE * elapsed
            if not (has_time and signature.is_affordable):
                self.tally.note(Event.NOT_RECOMPUTED)
            return bool(has_time and signature.is_affordable)
        if every:
            return signature.is_affordable and signature.calls % every == 0
        has_time = self.later_seconds < LATER_SHARE * (elapsed - self.first_seconds)
        return signature.is_affordable and has_time and self.dice.random() < LATER_CHANCE

    @contextmanager
    def looking(self, call: Call) -> Iterator[None]:
        """Whatever goes wrong here, such as a lack of memory, is counted and stays here."""
        with self.lock, torch.no_grad():
            try:
                yield
            except Exception as error:
                self.tally.note(Event.UNEXPLAINED, call.kernel.operator, first_line(error))

    def recompute(self, call: Call, outputs: tuple[Any, ...], signature: Signature) -> None:
        self.settle_all()  # so that events keep their order, and the device's backlog is not timed
        began = time.monotonic()
        with self.looking(call):
            if not self.examiner.came_from_the_program(call):
                self.examiner.examine(call, outputs)
            elif signature.calls == 1:
                signature.calls = 0  # as in the first steps of a loss scaler
        if signature.calls <= 1:
            self.first_seconds += time.monotonic() - began
        else:
            self.later_seconds += time.monotonic() - began
        self.save()

    def pending_for(self, tensor: Tensor) -> Pending:
        index = tensor.get_device()
        key = index, tensor.is_cuda and torch._C._cuda_getCurrentRawStream(index)
        if key not in self.streams:
            self.streams[key] = Pending(
                torch.cuda.current_stream(index) if tensor.is_cuda else None
            )
            self.streams[key].measure_room()
        return self.streams[key]

    def settle_all(self) -> None:
        with self.lock:
            for pending in [own for own in self.streams.values() if own.calls]:
                self.settle(pending)

    def settle(self, pending: Pending, latest: tuple[Call, Any] | None = None) -> None:
        if pending.stream and torch.cuda.is_current_stream_capturing():
            return
        last = pending.calls[-1].call[0]
        with (
            self.looking(last),
            torch.cuda.stream(pending.stream) if pending.stream else nullcontext(),
        ):
            for number, (waiting, place) in enumerate(pending.not_finite()):
                (call, signature), self.saved = waiting.call, 0  # the program may end at any time
                with self.looking(call):
                    outputs = latest[1] if latest and latest[0] is call else None
                    if not self.examiner.explains(call, waiting, place, outputs, number == 0):
                        signature.close_calls = CLOSE_CALLS
            if time.monotonic() > self.saved + SAVE_SECONDS:
                pending.measure_room()
                self.save()

    def save(self) -> None:
        self.saved = time.monotonic()
        with suppress(OSError):  # the command has ended
            self.tally.save(self.file)

    def finish(self) -> None:
        self.settle_all()
        self.save()


def install(settings: dict[str, Any], references: str) -> None:
    watcher = Watcher(settings, references)
    device = "CUDA" if settings["has_gpu"] and torch.version.cuda else "CPU"
    modules = (f"{ops.__name__}.{own.name}" for own in pkgutil.iter_modules(ops.__path__))
    kernels = [kernel for name in modules for kernel in import_module(name).KERNELS]
    wrappers = {own.operator: watcher.wrapper_of(own) for own in kernels if own.device == device}
    REGISTERED.append(library := torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings(action="ignore"):  # that kernels are overridden
        for operator, wrapper in wrappers.items():
            library.impl(operator, wrapper, device, with_keyset=True)
    Path(settings["tallies"], device).touch()
