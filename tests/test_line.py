"""What pytest and a worker send each other arrives bit for bit, or not at all."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cudnn_conformance.workers.line import LARGE_BYTES, Line

NOISE = np.random.default_rng(0).integers(0, 256, 2**22, np.uint8)
ARRAYS = {
    "larger than the socket's buffer": NOISE.view(np.float32),
    "just large": NOISE[:LARGE_BYTES].view(np.float16),
    "just small": NOISE[: LARGE_BYTES - 1].view(np.int8),
    "channels last": NOISE.view(np.float64).reshape(8, 64, 32, 32).transpose(0, 3, 1, 2),
    "transposed": NOISE.view(np.float32).reshape(512, -1).T,
    "with gaps": NOISE[::3],
    "broadcast": np.broadcast_to(np.float32(-0.0), (300, 300)),
    "read-only": np.frombuffer(NOISE.tobytes(), np.float32),
    "a mask": NOISE > 127,
    "no axes": np.array(np.nan),
    "empty": np.zeros((3, 0, 2)),
}


@pytest.fixture
def ends():
    ours, theirs = Line.pair()
    with theirs, ThreadPoolExecutor(1) as thread, ours:
        yield ours, theirs, thread


def test_tensors_arrive_bit_for_bit_and_each_message_by_itself(ends):
    ours, theirs, thread = ends
    thread.submit(lambda: [theirs.send(message) for message in (ARRAYS, "done")])
    arrived = ours.recv()
    assert [*arrived] == [*ARRAYS]
    for name, sent in ARRAYS.items():
        own = arrived[name]
        assert (own.shape, own.dtype) == (sent.shape, sent.dtype), name
        assert own.tobytes() == sent.tobytes(), name
        assert own.flags.carray, name  # aligned, writable and in C's order
    assert ours.poll(None)
    assert ours.recv() == "done"


def test_a_tensor_that_is_cut_short_never_arrives(ends, monkeypatch):
    ours, theirs, thread = ends
    write = os.write

    def dies_halfway(descriptor, unsent):
        write(descriptor, unsent[: len(unsent) // 2])
        raise SystemExit

    monkeypatch.setattr(os, "write", dies_halfway)
    thread.submit(theirs.send, NOISE[:LARGE_BYTES]).add_done_callback(lambda _: theirs.close())
    with pytest.raises(EOFError):
        ours.recv()


def test_both_ends_wait_though_another_plugin_gave_sockets_a_timeout():
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(5)
    try:
        ours, theirs = Line.pair()
    finally:
        socket.setdefaulttimeout(before)
    with ours, theirs:
        assert [os.get_blocking(end.fileno()) for end in (ours, theirs)] == [True, True]
