"""The weight buffer that TensorFlow and JAX are given, against where cuDNN looks for each weight.

TensorFlow never checks the buffer's size. It tells cuDNN the size that cuDNN asked for, so a buffer
of any other size is read or written past its end, or misread.
"""

from importlib import import_module
from importlib.util import find_spec
from itertools import product

import numpy as np
import pytest

from cudnn_conformance.libcudnn.constants import MathType, RnnAlgorithm
from cudnn_conformance.ops.rnn.case import Rnn
from cudnn_conformance.ops.rnn.weights import packed, unpacked_gradients

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not find_spec("cupy"), reason="cupy is not installed"),
]

# What TensorFlow asks of cuDNN in each type that it runs. It always asks for two biases and the
# standard algorithm, and for padded IO where the lengths differ.
MATH_TYPES = {
    "fp16": MathType.TENSOR_OP_MATH,
    "tf32": MathType.TENSOR_OP_MATH,
    "fp32": MathType.FMA_MATH,
    "fp64": MathType.FMA_MATH,
}
# Odd sizes leave each matrix off any alignment, so that a gap after one would show.
SIZES = [(1, 3, 1), (13, 7, 5), (32, 64, 16)]  # c, h and proj
CELLS = [*((mode, False) for mode in Rnn.modes), ("lstm", True)]


def cases(mode, projects, dtype):
    for (c, h, proj), layers, bidir, ragged in product(SIZES, (1, 2, 3), *[(False, True)] * 2):
        shape = {"c": c, "h": h, "proj": proj if projects else 0, "layers": layers, "bidir": bidir}
        yield Rnn(mode=mode, n=2, t=3, ragged=ragged, dtype=dtype, **shape)


def described(case, size, places):
    """`places` holds the offset of each element of each weight."""
    lines = [f"  {size:.12g} elements; each gate begins at"]
    for name, offsets in places.items():
        gates = 1 if "hr" in name else case.gates
        lines.append(f"  {name[1:]} {offsets.shape}: {offsets.reshape(gates, -1)[:, 0].tolist()}")
    return "\n".join(lines)


@pytest.mark.parametrize("dtype", MATH_TYPES)
@pytest.mark.parametrize(("mode", "projects"), CELLS)
def test_each_weight_lies_where_cudnn_says(monkeypatch, mode, projects, dtype):
    direct = import_module("cudnn_conformance.backends.cupy.rnn")
    monkeypatch.setattr(direct, "math_type", lambda case: MATH_TYPES[case.dtype])
    differences = []
    for case in cases(mode, projects, dtype):
        network = direct.Network(case, RnnAlgorithm.STANDARD)
        their_size = network.weight_bytes / case.precision.storage.itemsize
        theirs = network.unpacked({"dweights": np.arange(int(their_size))})

        # Each element holds the offset that cuDNN wants it at, so a right buffer counts up.
        buffer = packed(case, {name[1:]: offsets for name, offsets in theirs.items()})
        ours = unpacked_gradients(case, np.arange(buffer.size))
        if not (
            buffer.size == their_size
            and np.array_equal(buffer, np.arange(buffer.size))
            and all(np.array_equal(ours[name], theirs[name]) for name in theirs)
        ):
            differences.append(
                f"{case}\nours:\n{described(case, buffer.size, ours)}\n"
                f"cuDNN's:\n{described(case, their_size, theirs)}"
            )
    if differences:
        examples = "\n\n".join(dict.fromkeys([differences[0], differences[-1]]))
        pytest.fail(f"{len(differences)} layouts differ, such as:\n\n{examples}", pytrace=False)
