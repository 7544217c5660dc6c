"""The sums of results that the device has yet to deliver. One is not finite if any element is not.

Reading each at once would stall the device, so they wait, with their inputs, for a step to end.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

MOST_CALLS = 512
# Inputs that wait cannot be freed. They may take this share of the card, and of what is left on it.
SHARE_OF_ALL, SHARE_OF_THE_FREE = 1 / 16, 1 / 4
HOST_BYTES = 2**28


class Waiting(NamedTuple):
    call: Any  # whatever the watcher needs to find it again
    inputs: list[Tensor]
    versions: list[int | None]
    addresses: list[int]
    sums: list[Tensor]

    @property
    def is_in_memory(self) -> bool:
        """A sharded model frees the storage under its weights."""
        is_held = all(t.untyped_storage().nbytes() or not t.numel() for t in self.inputs)
        return is_held and self.addresses == [tensor.data_ptr() for tensor in self.inputs]

    @property
    def is_intact(self) -> bool:
        """Compiled code reuses its buffers, and tells nobody."""
        is_counted = None not in self.versions and "torch._inductor.compile_fx" not in sys.modules
        return is_counted and self.is_in_memory and self.versions == versions_of(self.inputs)


def versions_of(tensors: list[Tensor]) -> list[int | None]:
    return [None if tensor.is_inference() else tensor._version for tensor in tensors]


def sum_of(result: Tensor) -> Tensor:
    return result.sum(dtype=torch.float32 if result.itemsize < 4 else None)


@dataclass
class Pending:
    """Of one stream. Waiting for the whole device could deadlock with its collectives."""

    stream: Any  # None on a CPU
    calls: list[Waiting] = field(default_factory=list)
    held: int = 0
    room: float = 0

    def add(self, call: Any, inputs: list[Tensor], results: list[Tensor]) -> bool:
        """Says whether it is full."""
        addresses, sums = [tensor.data_ptr() for tensor in inputs], [*map(sum_of, results)]
        self.calls.append(Waiting(call, inputs, versions_of(inputs), addresses, sums))
        self.held += sum(tensor.nbytes for tensor in inputs)
        return self.held > self.room or len(self.calls) >= MOST_CALLS

    def measure_room(self) -> None:
        if self.stream is None:
            self.room = HOST_BYTES
            return
        device = self.stream.device
        free, total = torch.cuda.mem_get_info(device)
        unused = torch.cuda.memory_reserved(device) - torch.cuda.max_memory_allocated(device)
        self.room = min(SHARE_OF_ALL * total, SHARE_OF_THE_FREE * (free + max(unused, 0)))

    def not_finite(self) -> Iterator[tuple[Waiting, int]]:
        """In the order of the calls, each with the place of its first such result."""
        calls, self.calls, self.held = self.calls, [], 0
        sums = [total for waiting in calls for total in waiting.sums]
        values = iter(torch.stack(sums).tolist() if sums else ())
        for waiting in calls:
            are_finite = [math.isfinite(next(values)) for _ in waiting.sums]
            if not all(are_finite):
                yield waiting, are_finite.index(False)
