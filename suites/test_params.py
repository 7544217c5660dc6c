from typing import Any

import pytest

from cudnn_conformance.checks.params import Edge, Refusal, StridedView
from cudnn_conformance.ops import OPS, parse_case
from cudnn_conformance.plugin.session import assert_conforms
from cudnn_conformance.records.schema import Record
from reference.bnorm import bnorm
from reference.conv import conv
from reference.convtranspose import convtranspose
from reference.pool import pool
from reference.rnn import rnn

REFERENCES: list[Any] = [conv, convtranspose, pool, bnorm, rnn]
# A valid case of each op, with its reference.
VALID = {op.__name__: (parse_case(OPS[op.__name__].canary), op) for op in REFERENCES}

# Each names a function of backends/cupy/invalid_calls.py, under the op that has to work after it.
INVALID_CALLS = {
    "conv": [
        "graph-tensor-of-negative-size",
        "conv-with-zero-channels",
        "conv-with-mismatched-channels",
        "conv-with-wrong-output-channels",
        "conv-with-wrong-output-size",
        "conv-with-zero-stride",
    ],
    "pool": [
        "tensor-of-zero-size",
        "tensor-of-negative-size",
        "pool-with-negative-window",
        "pool-with-mismatched-channels",
    ],
    "bnorm": [
        "bnorm-with-mismatched-channels",
        "bnorm-with-wrong-output-size",
        "bnorm-with-negative-epsilon",
    ],
    "rnn": [
        "rnn-with-zero-sequence-length",
        "rnn-with-a-sequence-past-the-longest",
        "rnn-with-a-short-weight-space",
        "rnn-with-a-short-workspace",
    ],
}
REFUSALS = [
    Refusal(*VALID[op], name, "CUDNN_STATUS_BAD_PARAM")
    for op, names in INVALID_CALLS.items()
    for name in names
]

EDGES = [
    *(
        Edge(*VALID[op], f"{op}-empty-batch", {"n": 0})
        for op in ("conv", "convtranspose", "pool", "rnn")
    ),
    Edge(*VALID["conv"], "conv-empty-output", {"size": (2, 5)}),
    Edge(*VALID["pool"], "pool-empty-output", {"size": (1, 6)}),
    # With no variance, a small epsilon would magnify rounding until any dx was in bounds.
    Edge(
        *VALID["bnorm"],
        "bnorm-one-value-per-channel",
        {"n": 1, "size": (1, 1), "eps": 1.0},
        undefined=("new_var",),
    ),
    *(StridedView(*VALID[op], f"{op}-strided-view") for op in VALID),
]


@pytest.mark.conformance(checks=REFUSALS)
def test_invalid_call(record: Record) -> None:
    """cuDNN refuses it with the status that it documents, and the next valid call works."""
    assert_conforms(record)


@pytest.mark.conformance(checks=EDGES)
def test_edge_input(record: Record) -> None:
    """The framework gives the right answer or a clean exception, and the next valid call works."""
    assert_conforms(record)
