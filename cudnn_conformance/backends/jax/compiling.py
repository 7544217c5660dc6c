"""XLA's options, and compiling a case's programs or taking them from an earlier run."""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import jax
from jax.experimental import serialize_executable

from ...cases import Case
from ..common import Settings
from ..keeping import shelf
from ..launching import Way

GPU_OPTIONS = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_command_buffer": "",  # a replayed CUDA graph is silent in cuDNN's log
}
# Left alone, XLA keeps convolutions, and programs of a few kernels, out of its CUDA graphs.
IN_A_GRAPH = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONVOLUTION",
    "xla_gpu_graph_min_graph_size": 1,
}
# Without autotuning XLA always takes engine 0, and asks no heuristic. With it, it times the engines
# unless it must be deterministic, when it takes the first such engine that the heuristics offer.
CONVOLUTIONS: dict[str, dict[str, Any]] = {
    "get": {"xla_gpu_autotune_level": 1, "xla_gpu_exclude_nondeterministic_ops": True},
    "find": {"xla_gpu_autotune_level": 4},
}
# A program runs twice, on small tensors, so its time is that of compiling it.
QUICK_COMPILATION: dict[str, dict[str, Any]] = {
    "gpu": {
        "xla_backend_optimization_level": 0,
        # It schedules work among several GPUs, and builds its tables anew for each program.
        "xla_gpu_enable_analytical_sol_latency_estimator": False,
        "xla_gpu_enable_triton_gemm": False,
        "xla_gpu_experimental_enable_fusion_autotuner": False,
    },
    "cpu": {
        "xla_backend_optimization_level": 0,
        "xla_cpu_parallel_codegen_split_count": 1,
        "xla_cpu_use_fusion_emitters": False,
        "xla_llvm_disable_expensive_passes": True,
    },
}
# From here on, unoptimised loops cost more than optimising them.
LARGE_TENSOR = {"cpu": 2**16, "gpu": 2**26}

compiler_options: dict[str, Any] = {}
convolution_options: dict[str, Any] = {}
users_options: dict[str, Any] = {}


def choose_options(settings: Settings) -> None:
    if settings.device == "gpu":
        users_options.update(xla_gpu_deterministic_ops=settings.deterministic)
        compiler_options.update(GPU_OPTIONS | users_options)
        convolution_options.update(CONVOLUTIONS["find" if settings.find else "get"])
    for name, value in QUICK_COMPILATION[settings.device].items():
        with suppress(jax.errors.JaxRuntimeError):  # XLA's options come and go
            jax.jit(lambda: 0).lower().compile({name: value})
            compiler_options[name] = value


def options_for(case: Case, largest_tensor: int, way: Way | None) -> dict[str, Any]:
    options = compiler_options | (convolution_options if case.convolves else {})
    if largest_tensor > LARGE_TENSOR[jax.default_backend()]:
        options.pop("xla_backend_optimization_level", None)
    return {None: options, Way.GRAPH: options | IN_A_GRAPH, Way.COMPILED: users_options}[way]


def compiled(
    functions: Sequence[Callable[..., Any]], shapes: Any, options: dict[str, Any], key: str | None
) -> list[Any]:
    """`key` says all that the programs depend on. Without one they are not kept."""
    if key and (kept := shelf.get(key)):
        return [serialize_executable.deserialize_and_load(*own) for own in pickle.loads(kept)]
    lowered = [jax.jit(function).lower(shapes) for function in functions]
    with ThreadPoolExecutor() as threads:
        programs = list(threads.map(lambda program: program.compile(options), lowered))
    if key and shelf.cache:
        with suppress(ValueError, NotImplementedError, jax.errors.JaxRuntimeError):  # JAX cannot
            shelf.put(key, pickle.dumps([*map(serialize_executable.serialize, programs)]))
    return programs
