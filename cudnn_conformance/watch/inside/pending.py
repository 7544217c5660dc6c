"""The sums of results that the device has yet to deliver. One is not finite if any element is not.

Reading each at once would stall the device, so they wait, with their inputs, in batches.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .schedule import Signature

MOST_SUMS, SLOTS = 256, 1024  # one call of a deep RNN has hundreds
# Inputs that wait cannot be freed. They may take this share of the card, and of what is left on it.
SHARE_OF_ALL, SHARE_OF_THE_FREE = 1 / 8, 1 / 4
HOST_BYTES = 0  # a CPU has its results at once, so nothing waits
COUNTS_VERSIONS = torch._C.DispatchKey.ADInplaceOrView


class Waiting(NamedTuple):
    signature: Signature
    inputs: list[Tensor]
    versions: list[int | None]
    addresses: list[int]
    number: int  # among the calls of its signature
    place: int  # of its first result that is not finite
    is_latest: bool

    @property
    def is_in_memory(self) -> bool:
        """A sharded model frees the storage under its weights."""
        is_held = all(t.untyped_storage().nbytes() or not t.numel() for t in self.inputs)
        return is_held and self.addresses == [tensor.data_ptr() for tensor in self.inputs]

    @property
    def is_intact(self) -> bool:
        """Compiled code changes tensors without counting, and so does a write to `.data`.

        A program does the latter between two steps, which then pass the same tensor.
        """
        is_counted = None not in self.versions and "torch._inductor.compile_fx" not in sys.modules
        uses = {self.signature.last_uses.get(address) for address in self.addresses}
        return is_counted and uses == {self.number} and self.versions == versions_of(self.inputs)


def versions_of(tensors: list[Tensor]) -> list[int | None]:
    try:
        return [tensor._version for tensor in tensors]
    except RuntimeError:  # those of inference mode have none
        return [None] * len(tensors)


def without_graphs(tensors: list[Tensor]) -> list[Tensor]:
    """Aliases that share their count of versions, which a kernel's own would not."""
    with torch._C._SetExcludeDispatchKeyGuard(COUNTS_VERSIONS, False):
        return [tensor.detach() if tensor.requires_grad else tensor for tensor in tensors]


@dataclass
class Batch:
    """In flat lists: an object for each call would soon cost a full garbage collection."""

    signatures: list[Signature] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)  # of each call's results
    inputs: list[Tensor] = field(default_factory=list)
    versions: list[int | None] = field(default_factory=list)
    addresses: list[int] = field(default_factory=list)
    used: int = 0  # slots
    held: int = 0  # bytes
    sums: Any = None  # once they are on their way to the host
    arrival: Any = None

    def not_finite(self, is_latest: bool) -> Iterator[Waiting]:
        """In the order of the calls."""
        if self.arrival is not None:
            self.arrival.synchronize()
        if all(are_finite := self.sums.isfinite().tolist()):
            return
        flags, end = iter(are_finite), 0
        for signature, number, count in zip(
            self.signatures, self.numbers, self.counts, strict=True
        ):
            own = slice(end, end := end + signature.tensors)
            if not all(finite := [*islice(flags, count)]):
                held = self.inputs[own], self.versions[own], self.addresses[own]
                is_last = is_latest and end == len(self.inputs)
                yield Waiting(signature, *held, number, finite.index(False), is_last)


class Pending:
    """Of one stream. Waiting for the whole device could deadlock with its collectives.

    One batch is read while the device works on the next, so that it never idles.
    """

    def __init__(self, device: torch.device) -> None:
        self.stream: Any = torch.cuda.current_stream(device) if device.type == "cuda" else None
        self.batch, self.sent = Batch(), list[Batch]()
        with torch.inference_mode(False):
            self.sums = torch.zeros(SLOTS, dtype=torch.float32, device=device)
            self.slots = self.sums.unbind()
        self.measure_room()

    def add(
        self,
        signature: Signature,
        inputs: list[Tensor],
        addresses: list[int],
        results: list[Tensor],
    ) -> bool:
        """Says whether the batch is full."""
        batch, versions = self.batch, versions_of(inputs)
        for slot, result in enumerate(results, batch.used):
            torch.sum(result, None, dtype=torch.float32, out=self.slots[slot])
        batch.signatures.append(signature)
        batch.counts.append(len(results))
        batch.numbers.append(signature.calls)
        batch.inputs += without_graphs(inputs) if signature.holds_graphs else inputs
        batch.versions += versions
        batch.addresses += addresses
        batch.used += len(results)
        batch.held += signature.held
        return 2 * batch.held > self.room or batch.used >= MOST_SUMS

    def measure_room(self) -> None:
        if self.stream is None:
            self.room: float = HOST_BYTES
            return
        device = self.stream.device
        free, total = torch.cuda.mem_get_info(device)
        unused = torch.cuda.memory_reserved(device) - torch.cuda.max_memory_allocated(device)
        self.room = min(SHARE_OF_ALL * total, SHARE_OF_THE_FREE * (free + max(unused, 0)))

    def not_finite(self, waits: bool) -> Iterator[Waiting]:
        """Sends the batch off. Reads those before it, and if it `waits`, that one too."""
        batch, ready, self.batch, self.sent = self.batch, self.sent, Batch(), []
        if batch.signatures:
            batch.sums = self.sums[: batch.used].to("cpu", non_blocking=True, copy=True)
            batch.arrival = None if self.stream is None else self.stream.record_event()
            (ready if waits else self.sent).append(batch)
        for own in ready:
            yield from own.not_finite(is_latest=own is batch)
