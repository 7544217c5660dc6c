"""Following a process's calls. `follow` runs for each of them, so it does little."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.util import Finalize
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..tally import Event, Tally
from .calls import ALIGNMENT, Call, as_tuple, tensors_among
from .comparing import Comparer
from .examiner import Examiner
from .kernels import Kernel
from .pending import Pending
from .saving import Shelf, first_line
from .schedule import Schedule, Signature

PLAIN = {bool, int, float, type(None)}  # any other argument holds tensors
ROUTINE_PRODUCTS = 2**33  # on the host, unless a result is not finite
CLOSE_CALLS = 100
MOST_SIGNATURES = 100_000
SAVE_SECONDS = 2  # a batch is sent off at least so often, as long as calls come

Function = TypeVar("Function", bound=Callable[..., Any])


def hidden_from_the_compiler(function: Function) -> Function:
    """Or `torch.compile` would trace it. `torch.compiler.disable` costs time at each call."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


@contextmanager
def out_of_sight() -> Iterator[None]:
    """Of autograd and autocast, and of whatever traces or counts the program's ops."""
    without_functions = torch._C.DisableTorchFunction()
    with torch.no_grad(), torch._C._DisableAutocast(), without_functions, _disable_current_modes():
        yield


class Watcher:
    def __init__(self, settings: dict[str, Any], references: str) -> None:
        self.settings, self.comparer = settings, Comparer(references)
        self.begin()
        os.register_at_fork(after_in_child=self.begin)

    def begin(self) -> None:
        settings, self.tally = self.settings, Tally()
        shelf = Shelf(Path(settings["folder"]), settings["most_bytes"])
        self.examiner = Examiner(self.comparer, shelf, self.tally)
        self.file = Path(settings["tallies"], f"{time.time_ns()}-{token_hex(4)}.json")
        self.signatures: dict[Any, Signature] = {}
        self.streams: dict[Any, Pending] = {}
        self.lock, self.schedule = threading.RLock(), Schedule(settings["every"])
        self.has_started, self.next_save, self.backward_pass = False, 0.0, -1

    def start(self) -> None:
        """At the first call, as a forked child drops what its parent would do at exit."""
        if not self.has_started:
            self.has_started, self.schedule.began = True, time.monotonic()
            self.tally.cut_off = 1
            Finalize(None, self.finish, exitpriority=0)

    def note_unwatched(self, why: str) -> None:
        self.start()
        self.tally.note(Event.UNWATCHED, why=why)

    def note_error(self, call: Call, error: BaseException) -> None:
        with self.looking():
            if call.reading:
                self.tally.note(Event.WATCHED)
                self.examiner.report_error(call, error)
        self.save()

    def follow(
        self,
        kernel: Kernel,
        given: tuple[Any, ...],
        named: dict[str, Any],
        outputs: Any,
        make_call: Callable[[], Call],
    ) -> None:
        inputs, others = [], [kernel.operator, torch._C._get_cudnn_enabled(), *named]
        for value in (*given, *named.values()):
            if type(value) in PLAIN:
                others.append(value)
            elif type(value) is not list:
                inputs.append(value)
                others.append(...)
            elif not value or type(value[0]) in PLAIN:
                others.append(tuple(value))
            else:
                inputs += value
        addresses = [tensor.data_ptr() for tensor in inputs]
        forms = zip(inputs, addresses, strict=True)
        key = (*others, *[(t.shape, t.stride(), t.dtype, at % ALIGNMENT) for t, at in forms])
        signature = self.signatures.get(key) or self.meet(key, make_call(), inputs)
        if not signature.is_watched:
            return
        self.tally.counts[Event.WATCHED] += 1
        signature.count(addresses)
        outputs = as_tuple(outputs)
        if self.schedule.is_due(signature):
            self.recompute(signature.call_on(inputs), outputs, signature)
            return
        if signature.calls == 1:
            self.tally.note(Event.NOT_RECOMPUTED)
        results = tensors_among([outputs[place] for place in kernel.checked])
        pending = self.pending_for(inputs[0])
        is_full = pending.add(signature, inputs, addresses, results)
        if signature.close_calls or not pending.room:
            signature.close_calls = max(signature.close_calls - 1, 0)
            self.settle(pending, waits=True, latest=outputs)
        elif is_full or time.monotonic() > self.next_save:
            self.settle(pending, waits=False)
        if signature.has_weights:
            self.settle_after_the_backward_pass()

    def meet(self, key: Any, call: Call, inputs: list[Tensor]) -> Signature:
        self.start()
        if len(self.signatures) >= MOST_SIGNATURES:
            self.signatures.clear()
        with out_of_sight():
            reading = call.reading
        signature = Signature(call.on_other_tensors(), len(inputs), reading is not None)
        self.signatures[key] = signature
        if reading:
            self.examiner.meet(call)
            is_quick = reading.recompute or reading.case.products <= ROUTINE_PRODUCTS
            signature.is_affordable = bool(is_quick and reading.judges_values)
            storages = (tensor.untyped_storage() for tensor in inputs)
            signature.held = sum({own.data_ptr(): own.nbytes() for own in storages}.values())
            signature.holds_graphs = "backward" not in call.kernel.operator
            signature.has_weights = any(t.is_leaf and t.requires_grad for t in inputs)
        return signature

    def settle_after_the_backward_pass(self) -> None:
        if (task := torch._C._current_graph_task_id()) not in (-1, self.backward_pass):
            self.backward_pass = task
            torch.autograd.Variable._execution_engine.queue_callback(self.settle_all)

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Whatever goes wrong here, such as a lack of memory, is counted and stays here."""
        with self.lock, out_of_sight():
            try:
                yield
            except Exception as error:
                self.tally.note(Event.UNEXPLAINED, why=first_line(error))

    def recompute(self, call: Call, outputs: tuple[Any, ...], signature: Signature) -> None:
        self.settle_all()  # so that events keep their order, and the device's backlog is not timed
        began, is_first = time.monotonic(), signature.calls == 1
        with self.looking():
            if not self.examiner.came_from_the_program(call):
                self.examiner.examine(call, outputs)
            elif is_first:
                signature.calls = 0  # as in the first steps of a loss scaler
        self.schedule.charge(time.monotonic() - began, is_first)
        self.save()

    def pending_for(self, tensor: Tensor) -> Pending:
        index = tensor.get_device()
        key = index, index >= 0 and torch._C._cuda_getCurrentRawStream(index)
        if key not in self.streams:
            self.streams[key] = Pending(tensor.device)
        return self.streams[key]

    @hidden_from_the_compiler
    def settle_all(self) -> None:
        with self.lock:
            for pending in [own for own in self.streams.values() if own.batch.counts or own.sent]:
                self.settle(pending, waits=True)

    def settle(self, pending: Pending, waits: bool, latest: Any = None) -> None:
        """`latest` has the results of the last call, if they are still at hand."""
        is_cuda = pending.stream is not None
        with self.looking(), torch.cuda.stream(pending.stream) if is_cuda else nullcontext():
            if is_cuda and torch.cuda.is_current_stream_capturing():
                return
            for number, waiting in enumerate(pending.not_finite(waits)):
                self.next_save = 0  # as the program may soon end
                outputs = latest if waiting.is_latest else None
                with self.looking():
                    if not self.examiner.explains(waiting, outputs, is_first=number == 0):
                        waiting.signature.close_calls = CLOSE_CALLS
            if time.monotonic() > self.next_save:
                pending.measure_room()
                self.save()

    def save(self) -> None:
        self.next_save = time.monotonic() + SAVE_SECONDS
        with suppress(OSError):  # the command has ended
            self.tally.save(self.file)

    def finish(self) -> None:
        self.settle_all()
        self.tally.cut_off = 0
        self.save()
