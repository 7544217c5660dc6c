"""The connection to a worker. Large tensors travel beside the pickle, which would copy them."""

import copyreg
import io
import os
import pickle
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

LARGE_BYTES = 2**16


def as_its_bytes(array: np.ndarray) -> tuple[Any, ...]:
    """Any NumPy can read this, and a worker may have another."""
    own = np.require(array, requirements=("C_CONTIGUOUS", "WRITEABLE"))
    return np.ndarray, (array.shape, array.dtype, pickle.PickleBuffer(own.data))


class Line(Connection):
    @classmethod
    def pair(cls) -> tuple["Line", "Line"]:
        ours, theirs = Pipe()
        with ours, theirs:
            return cls(os.dup(ours.fileno())), cls(os.dup(theirs.fileno()))

    def send(self, message: Any) -> None:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if not (is_small := buffer.raw().nbytes < LARGE_BYTES):
                large.append(buffer.raw())
            return is_small

        pickler = pickle.Pickler(rest := io.BytesIO(), 5, buffer_callback=stays_inside)
        pickler.dispatch_table = copyreg.dispatch_table | {np.ndarray: as_its_bytes}
        pickler.dump(message)
        super().send((rest.getvalue(), [*map(len, large)]))
        for unsent in large:
            while unsent:
                unsent = unsent[os.write(self.fileno(), unsent) :]

    def recv(self) -> Any:
        rest, sizes = super().recv()
        large = [np.empty(size, np.uint8).data for size in sizes]
        for unread in large:
            while unread:
                if not (count := os.readv(self.fileno(), [unread])):
                    raise EOFError
                unread = unread[count:]
        return pickle.loads(rest, buffers=large)
