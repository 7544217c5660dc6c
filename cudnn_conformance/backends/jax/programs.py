"""Starting JAX, and turning a forward function into compiled passes."""

import os
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib.metadata import entry_points
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...cases import Case, SpatialCase, Tensors, is_repeated
from ...cases.views import View, view_of
from ..common import CACHED_CASES, COMPILED_AHEAD, CpuOnlyBuild, Passes, Repeatable, Settings
from ..huge import Arrays
from ..launching import Way, program_way
from ..layouts import from_memory_order, in_layout, in_memory_order
from .compiling import GPU_OPTIONS, choose_options, compiled, options_for

Named = dict[str, Array]
Forward = Callable[..., Named]


@cache
def compiled_step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fused, it needs no copy of the whole. XLA would autotune it, on tensors as huge."""
    return jax.jit(function, static_argnums=0, compiler_options=GPU_OPTIONS if on_gpu() else None)


ARRAYS = Arrays(
    jnp,
    scatter=lambda zeros, offsets, values: zeros.at[offsets].set(values),
    gather=jnp.take,
    compiled=compiled_step,
)


def start(settings: Settings) -> str:
    use_gpu = settings.device == "gpu"
    if use_gpu and not any("cuda" in plugin.name for plugin in entry_points(group="jax_plugins")):
        raise CpuOnlyBuild
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # XLA would stop at three quarters of the card, and run out of memory while some is free.
    os.environ.pop("XLA_PYTHON_CLIENT_MEM_FRACTION", None)
    os.environ["XLA_CLIENT_MEM_FRACTION"] = "1"
    jax.config.update("jax_platforms", "cuda" if use_gpu else "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.devices()
    choose_options(settings)
    return jax.__version__


def tidy() -> int:
    """XLA's allocator never gives anything back."""
    return (jax.devices()[0].memory_stats() or {}).get("pool_bytes", 0)


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def precision_of(case: Case) -> lax.Precision:
    return lax.Precision.HIGH if case.precision.allows_tf32 else lax.Precision.HIGHEST


def differentiate(
    case: Case,
    inputs: Tensors,
    forward: Forward,
    *,
    uses_cudnn: bool,
    only_forward: bool = False,
    is_kept: bool = True,
) -> Repeatable:
    """`forward` takes the case and its inputs, with their axes in the order of the layout."""
    view = view_of(inputs)
    stored = view.stored(case, in_memory_order(case, inputs)).items()
    tensors = jax.device_put({n: np.array(a, case.storage(n).name, order="C") for n, a in stored})
    for name in inputs:
        if is_repeated(case, name):
            tensors[name] = ARRAYS.grown(case, name, inputs[name], tensors[name])
    shapes = tuple((name, jax.ShapeDtypeStruct(t.shape, t.dtype)) for name, t in tensors.items())
    # One program compiles sooner, but only a program per pass can be told apart in cuDNN's log.
    passes = case.passes[:1] if only_forward else case.passes
    groups = tuple((name,) for name in passes) if uses_cudnn and on_gpu() else (passes,)
    make = programs_of_a_launch if (way := program_way.get()) else usual_programs
    programs = make(case, forward, view, shapes, groups, way, is_kept)

    def launch(wait: Callable[[Any], Any] = lambda results: results) -> Passes:
        launched = (results for program in programs for results in wait(program(tensors)))
        return (partial(download, case, results) for results in launched)

    def scratch_bytes() -> int:
        uses = (program.memory_analysis() for program in programs)
        return max(use.temp_size_in_bytes + use.output_size_in_bytes for use in uses)

    # A stopwatch can wait only for work that has reached the GPU's queue.
    return Repeatable(launch, scratch_bytes, again=partial(launch, jax.block_until_ready))


def download(case: Case, tensors: Named) -> Tensors:
    return {name: result(case, name, tensor) for name, tensor in tensors.items()}


def result(case: Case, name: str, tensor: Array) -> np.ndarray:
    if is_repeated(case, name):
        return ARRAYS.survey(case, name, tensor, on_host)
    return on_host(tensor).transpose(from_memory_order(case, name, tensor.ndim))


def on_host(tensor: Array) -> np.ndarray:
    array = np.asarray(tensor)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def new_programs(
    case: Case,
    forward: Forward,
    view: View,
    shapes: tuple[tuple[str, Any], ...],
    groups: tuple[tuple[str, ...], ...],
    way: Way | None,
    is_kept: bool,
) -> list[Any]:
    functions = [partial(compute, case, forward, view, passes) for passes in groups]
    options = options_for(case, max(shape.size for _, shape in shapes), way)
    key = repr((case, getattr(forward, "__name__", ""), view, shapes, groups, options))
    return compiled(functions, dict(shapes), options, key if is_kept and not way else None)


usual_programs = lru_cache(maxsize=CACHED_CASES + COMPILED_AHEAD)(new_programs)
programs_of_a_launch = cache(new_programs)


def compute(
    case: Case, forward: Forward, view: View, passes: tuple[str, ...], stored: Named
) -> list[Named]:
    tensors = view.taken(case, stored, jnp)
    inputs = {name: tensors[name] for name in case.input_shapes}
    if passes == ("fwd",):
        return [forward(case, **inputs)]
    wanted = [case.gradient_passes[name] for name in passes if name != "fwd"]
    sources = {name: inputs[name] for names in wanted for name in names}
    outputs, pull_back = jax.vjp(lambda varied: forward(case, **inputs | varied), sources)
    (gradients,) = pull_back(
        {name: tensors.get(f"d{name}", np.zeros(o.shape, o.dtype)) for name, o in outputs.items()}
    )
    results = [
        {f"d{name}": gradients[name].astype(case.storage(name).name) for name in names}
        for names in wanted
    ]
    return [outputs, *results] if "fwd" in passes else results


def spread(case: SpatialCase, per_channel: Array) -> Array:
    return per_channel.reshape(in_layout(case, 1, -1, (1,) * case.rank))
