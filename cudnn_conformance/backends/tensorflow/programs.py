"""Running a program: a generator that makes the op calls of a case and yields after each pass.

Both devices run the same program. A GPU runs it eagerly. A CPU runs it as a graph, which XLA
compiles where the CPU's own kernels would refuse the arguments.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import count
from typing import Any

import numpy as np
import tensorflow as tf

from ...cases import Case, Shape, Tensors
from ..common import CACHED_CASES, Passes, Repeatable
from . import runtime

Named = dict[str, tf.Tensor]
Program = Callable[..., Iterator[Named]]

GPU = "/GPU:0"
COMPILATIONS_PER_RESTART = 250
compilations = count(1)


def run_program(
    case: Case,
    program: Program,
    inputs: Tensors,
    needs_xla_on_cpu: bool = False,
    fetch: Callable[[str, tf.Tensor], np.ndarray] | None = None,
) -> Repeatable:
    """An input may be a tensor already."""
    compute: Callable[[], Iterator[Named]]
    if runtime.on_gpu():
        compute = partial(run_on_gpu, case, program, upload(case, inputs))
    else:
        compute = partial(run_on_cpu, case, program, inputs, needs_xla_on_cpu)

    fetch = fetch or partial(on_host, case)

    def launch() -> Passes:
        return (partial(download, fetch, results) for results in compute())

    return Repeatable(launch, partial(peak_bytes, launch))


def peak_bytes(launch: Callable[[], Passes]) -> int | None:
    if not runtime.on_gpu():
        return None
    tf.config.experimental.reset_memory_stats(GPU)
    held = tf.config.experimental.get_memory_info(GPU)["current"]
    list(launch())
    return tf.config.experimental.get_memory_info(GPU)["peak"] - held


def upload(case: Case, inputs: Tensors) -> Named:
    with tf.device(GPU):
        return {n: tf.convert_to_tensor(typed(a, case.storage(n).name)) for n, a in inputs.items()}


def typed(array: Any, dtype: str) -> Any:
    return array.astype(dtype) if isinstance(array, np.ndarray) else array


def download(fetch: Callable[[str, tf.Tensor], np.ndarray], tensors: Named) -> Tensors:
    return {name: fetch(name, tensor) for name, tensor in tensors.items()}


def on_host(case: Case, name: str, tensor: tf.Tensor) -> np.ndarray:
    return case.storage(name).rounded(tensor.numpy())


def run_on_cpu(case: Case, program: Program, inputs: Tensors, needs_xla: bool) -> Iterator[Named]:
    # The CPU kernels accumulate in half types, or lack them: compute in fp32 and round once.
    wide = {name: typed(array, case.precision.accumulator.name) for name, array in inputs.items()}
    shapes = tuple((name, tuple(array.shape)) for name, array in wide.items())
    yield from compiled(case, program, shapes, needs_xla)(wide)


def run_on_gpu(case: Case, program: Program, tensors: Named) -> Iterator[Named]:
    passes = program(case, **tensors)

    def launch_next() -> Named:
        tf.config.experimental.enable_tensor_float_32_execution(case.precision.allows_tf32)
        with tf.device(GPU):
            return next(passes)

    return (launch_next() for _ in case.passes)


@lru_cache(maxsize=CACHED_CASES)
def compiled(
    case: Case, program: Program, shapes: tuple[tuple[str, Shape], ...], by_xla: bool
) -> Any:
    """Never eager: after one eager op, a restart no longer frees anything."""
    if next(compilations) % COMPILATIONS_PER_RESTART == 0:
        compiled.cache_clear()
        runtime.restart_cpu()

    def all_passes(tensors: Named) -> list[Named]:
        return list(program(case, **tensors))

    specs = {name: tf.TensorSpec(shape, case.precision.accumulator.name) for name, shape in shapes}
    return tf.function(all_passes, jit_compile=by_xla, autograph=False).get_concrete_function(specs)
