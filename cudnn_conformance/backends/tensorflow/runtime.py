"""Starting TensorFlow, and the settings that hold for a whole process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import config

from ..common import CpuOnlyBuild, Settings
from .variables import check_switches, drop_harmful_variables

# A program runs twice, on small tensors, so only the time to compile it matters.
CPU_XLA_FLAGS = (
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
)


def start(settings: Settings) -> str:
    drop_harmful_variables()
    check_switches()
    context.disable_jit_compile_rewrite()  # TF_JIT_COMPILE_REWRITE was read on import
    if settings.deterministic:
        os.environ["TF_CUDNN_DETERMINISTIC"] = "1"
    if settings.device == "gpu":
        start_gpu(autotune=settings.find)
    else:
        os.environ["XLA_FLAGS"] = " ".join([*CPU_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
        config.disable_op_determinism()  # or XLA refuses max pooling's gradient, even on a CPU
        open_devices([])
    return str(tf.__version__)


def start_gpu(autotune: bool) -> None:
    if not tf.test.is_built_with_cuda():
        raise CpuOnlyBuild
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        raise RuntimeError(
            "TensorFlow sees no GPU: check the driver, CUDA_VISIBLE_DEVICES "
            "and that tensorflow[and-cuda] is installed"
        )
    # A cached RNN descriptor would bring along an earlier case's TF32 and padded-IO flags.
    os.environ.update(TF_CUDNN_RESET_RND_GEN_STATE="1", TF_CUDNN_USE_AUTOTUNE=str(int(autotune)))
    open_devices(gpus[:1])


def open_devices(gpus: list[tf.config.PhysicalDevice]) -> None:
    tf.config.set_visible_devices(gpus, "GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    tf.config.set_soft_device_placement(False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # no rewrites
    tf.config.list_logical_devices()  # opens them now, outside any case's time limit


def restart_cpu() -> None:
    """The only way to free what XLA has compiled, about half a megabyte a case."""
    context._reset_context()
    open_devices([])


@contextmanager
def nondeterminism_allowed() -> Iterator[None]:
    """Under TF_DETERMINISTIC_OPS, an op that has no deterministic kernel would raise."""
    was_required = config.is_op_determinism_enabled()
    config.disable_op_determinism()
    try:
        yield
    finally:
        if was_required:
            config.enable_op_determinism()


def on_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))
