"""What every kind of request works with: the backend, and cuDNN's log."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from ..backends.common import Fetch, Passes, file_for
from ..backends.direct import Memory, Trespass
from ..cases import Case, Tensors
from ..libcudnn import Call, Engine
from ..libcudnn.log import Witness
from .allocation import Gauge
from .messages import PassResult


class Station:
    gauge: Gauge  # of the request at hand

    def __init__(self, backend: str) -> None:
        self.backend = backend  # its package
        self.witness: Witness | None = None

    def start(self, case: Case, inputs: Tensors, *more: Any) -> Passes:
        return file_for(self.backend, case).run(case, inputs, *more)

    def stage(self, case: Case, inputs: Tensors, memory: Memory) -> Callable[[Engine], Passes]:
        if stage := getattr(file_for(self.backend, case), "stage", None):
            return stage(case, inputs, memory)
        return partial(self.start, case, inputs, memory)

    def tidy(self) -> int:
        """The bytes of the card that it still holds."""
        with suppress(Exception):  # its context may be broken, which the test has told of
            return getattr(import_module(self.backend), "tidy", int)()
        return 0

    def complaints(self) -> list[str]:
        return self.witness.take_complaints() if self.witness else []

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


def fetched(fill: int, name: str, fetch: Fetch) -> PassResult:
    try:
        return PassResult(fill, name, fetch(), [])
    except Trespass as trespass:
        return PassResult(fill, name, trespass.tensors, [], trespass.offences)
