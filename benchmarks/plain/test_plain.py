"""One test per case, in pytest's own process, on a framework's defaults.

PLAIN_FRAMEWORK is torch or jax, and PLAIN_CASES a case file. `benchmarks.speed floor` runs it.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.cases import Case, Tensors
from cudnn_conformance.ops.lists import read_case_file

from .pytorch import step, torch_results

TOLERANCE = 0.05  # of a tensor's largest value


def through_torch(case: Case, inputs: Tensors) -> Tensors:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = {}
    for name, array in inputs.items():
        tensor = torch.from_numpy(array).to(device, getattr(torch, case.storage(name).name))
        if case.channels_last and tensor.ndim > 2:
            tensor = tensor.movedim(1, -1).contiguous().movedim(-1, 1)
        tensors[name] = tensor
    return {name: t.double().numpy(force=True) for name, t in step(case, tensors).items()}


def through_jax(case: Case, inputs: Tensors) -> Tensors:
    """One `jit` of the forward and backward pass, which is quicker than calling op by op."""
    import jax

    from cudnn_conformance.backends.common import file_for
    from cudnn_conformance.backends.jax import programs
    from cudnn_conformance.backends.layouts import from_layout, to_layout
    from cudnn_conformance.cases.views import PACKED

    jax.config.update("jax_enable_x64", True)
    forward = file_for(BACKENDS["jax"].module, case).forward
    typed = {name: array.astype(case.storage(name).name) for name, array in inputs.items()}
    tensors = {name: to_layout(array, case.channels_last) for name, array in typed.items()}
    passes = jax.jit(partial(programs.compute, case, forward, PACKED, case.passes))(tensors)
    return {
        name: from_layout(np.asarray(tensor, np.float64), case.channels_last)
        for results in passes
        for name, tensor in results.items()
    }


@pytest.mark.parametrize("case", read_case_file(Path(os.environ["PLAIN_CASES"])), ids=str)
def test_case(case: Case) -> None:
    rng = np.random.default_rng(0)
    inputs = {}
    for name, shape in (case.input_shapes | case.upstream_shapes).items():
        drawn = rng.uniform(0.5, 1, shape) if name == "running_var" else rng.uniform(-1, 1, shape)
        drawn /= np.sqrt(shape[-1]) if name.startswith("w_") else 1
        inputs[name] = case.storage(name).rounded(drawn).astype(np.float64)
    through = {"torch": through_torch, "jax": through_jax}[os.environ["PLAIN_FRAMEWORK"]]
    actual = through(case, inputs)
    for name, expected in torch_results(case, inputs).items():
        assert abs(actual[name] - expected).max() <= TOLERANCE * abs(expected).max(), name
