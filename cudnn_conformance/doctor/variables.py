"""Environment variables that change what cuDNN computes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from .findings import Finding, Severity, quote

ON, OFF, ANY = r"(?i)^(1|true|on|yes)$", r"(?i)^(0|false|off|no)$", r"."
XLA_NUMERICS = r"--xla_\w*(autotune|determinis|precision|fast_m|cudnn|tf32|ftz|conv_)"
ERRATA = "CUDNN_ERRATA_JSON_FILE"
SKIP_CHECK = "PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK"
TORCH, TF, JAX = ("torch",), ("tensorflow",), ("jax",)


@dataclass(frozen=True)
class Variable:
    backends: tuple[str, ...]  # empty if NVIDIA's libraries read it
    values: str  # a pattern for those that differ from the default
    effect: str


NUMERICS = {
    "NVIDIA_TF32_OVERRIDE": Variable((), ANY, "overrides each program's choice of TF32"),
    "CUDNN_CONV_WSCAP_DBG": Variable((), ANY, "caps the workspace, so other engines run"),
    "CUBLAS_WORKSPACE_CONFIG": Variable((), ANY, "changes the kernels that RNNs multiply with"),
    ERRATA: Variable(
        TORCH + TF + JAX, ANY, "blocks engines, and may replace the framework's own list"
    ),
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": Variable(TORCH, ON, "allows TF32 in matrix products"),
    "TORCH_CUDNN_V8_API_DISABLED": Variable(TORCH, ON, "selects the legacy convolution calls"),
    "TORCH_CUDNN_USE_HEURISTIC_MODE_B": Variable(TORCH, ON, "selects other engines"),
    SKIP_CHECK: Variable(TORCH, ON, "lets PyTorch run on an older cuDNN than it was built with"),
    "TF_CUDNN_USE_AUTOTUNE": Variable(TF, OFF, "selects engines without timing them"),
    "TF_CUDNN_DETERMINISTIC": Variable(TF, ON, "leaves only deterministic engines"),
    "TF_DETERMINISTIC_OPS": Variable(TF, ON, "leaves only deterministic engines"),
    "TF_CUDNN_WORKSPACE_LIMIT_IN_MB": Variable(TF, ANY, "caps the workspace, so other engines run"),
    "TF_CUDNN_DISABLE_CONV_1X1_OPTIMIZATION": Variable(
        TF, ON, "moves 1x1 filter gradients from cuBLAS to cuDNN"
    ),
    "TF_ENABLE_MAXPOOL_NANPROP": Variable(TF, ON, "makes max pooling pass NaN on"),
    "TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT": Variable(
        TF, ON, "selects a batch norm that can overflow"
    ),
    "TF_FP16_CONV_USE_FP32_COMPUTE": Variable(TF + JAX, OFF, "sums fp16 convolutions in fp16"),
    "TF_FP16_RNN_USE_FP32_COMPUTE": Variable(TF, OFF, "computes fp16 RNNs in fp16"),
    "JAX_DEFAULT_MATMUL_PRECISION": Variable(JAX, ANY, "decides whether convolutions use TF32"),
    "JAX_ENABLE_X64": Variable(JAX, ON, "makes fp64 the default type"),
    "XLA_FLAGS": Variable(TF + JAX, XLA_NUMERICS, "changes XLA's engines or precision"),
}
WATCHED = ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "LD_PRELOAD", *NUMERICS)


def in_effect(variables: Mapping[str, str], backends: set[str]) -> Iterator[str]:
    for name, variable in NUMERICS.items():
        is_read = not variable.backends or backends.intersection(variable.backends)
        if is_read and re.search(variable.values, variables.get(name, "")):
            yield name


def changed_numerics(variables: Mapping[str, str], backends: set[str]) -> Iterator[Finding]:
    for name in in_effect(variables, backends):
        cause = f"{name}={quote(variables[name])} changes numerics: it {NUMERICS[name].effect}"
        fix = f"unset {name}, unless your own programs run with it"
        yield Finding("numerics-variable", Severity.WARNING, cause, fix)


def numerics_of(backend: str, variables: Mapping[str, str]) -> dict[str, str]:
    """For a run's folder. An errata file counts by what it holds, as it can change in place."""
    found = {name: variables[name] for name in in_effect(variables, {backend})}
    if ERRATA in found:
        try:
            found[ERRATA] = f"sha256:{sha256(Path(found[ERRATA]).read_bytes()).hexdigest()[:12]}"
        except OSError:
            del found[ERRATA]  # frameworks ignore it too
    return found
