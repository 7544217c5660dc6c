"""Causes that keep a framework from reaching the GPU, and failures of no known cause."""

import re
from collections.abc import Iterator

from ..facts import Installation, Machine, Trial
from ..findings import Finding, Severity, quote
from .libraries import major

GPU_BUILDS = {
    "torch": "`pip install --force-reinstall torch --index-url "
    "https://download.pytorch.org/whl/{index}`",
    "tensorflow": "`pip install 'tensorflow[and-cuda]'`",
    "jax": "`pip install 'jax[cuda{cuda}]'`",
    "cupy": "`pip install 'cupy-cuda{cuda}x[ctk]' nvidia-cudnn-cu{cuda}`",
}
NOT_LOADED = re.compile(
    r"(lib[\w+-]+\.so[.\d]*): cannot open shared object file"
    r"|Could not load dynamic library '([^']+)'"  # TensorFlow
    r"|Unable to load (\w+)\. Is it installed"  # JAX
    r"|(lib[\w+-]+\.so)\S* not found in the system path"  # PyTorch
    r'|Failure finding "([^"]+)"'  # CuPy
)
# Neither the driver's own libraries nor TensorRT's, which are optional.
CUDA_LIBRARY = re.compile(r"(?i)(lib)?(cu(?!da\.so)|nv(?!idia|infer)|nccl)")
NO_KERNEL = "\"No OpKernel was registered to support Op 'CudnnRNN'\""


def cpu_only_build(machine: Machine, backend: Installation) -> Iterator[Finding]:
    if backend.gpu_build is False:
        cause = f"{backend.name} {backend.version} is a CPU-only build"
        fix = f"install a GPU build with {gpu_build(machine, backend)}"
        yield Finding("cpu-only-build", Severity.PROBLEM, cause, fix)


def old_driver(machine: Machine, backend: Installation) -> Iterator[Finding]:
    needed, offered = backend.built_for_cuda, machine.driver_cuda
    if needed and offered and major(needed) > major(offered):
        cause = f"{backend.name} was built for CUDA {needed}, and the driver runs up to {offered}"
        fix = f"update the driver, or install a build for CUDA {major(offered)}"
        yield Finding("old-driver", Severity.PROBLEM, cause, fix)


def missing_libraries(machine: Machine, backend: Installation) -> Iterator[Finding]:
    # A framework that starts also logs the optional libraries that it did without.
    if backend.starts or (machine.gpu is None and "import" not in backend.errors):
        return
    matches = NOT_LOADED.findall("\n".join([*backend.errors.values(), backend.log]))
    names = [name for name in dict.fromkeys(map("".join, matches)) if CUDA_LIBRARY.match(name)]
    if not names:
        return
    symptom = "cannot start" if backend.gpus or "import" in backend.errors else "sees no GPU"
    cause = f"{backend.name} {symptom}, because it could not load {', '.join(names)}"
    if backend.name == "tensorflow":
        cause += f". This is the usual cause of {NO_KERNEL}"
    if all(name in machine.wheel_libraries for name in names):
        folders = dict.fromkeys(machine.wheel_libraries[name] for name in names)
        fix = f"they are installed but not found, so add {':'.join(folders)} to LD_LIBRARY_PATH"
    else:
        fix = f"install its CUDA libraries with {gpu_build(machine, backend)}"
    yield Finding("missing-library", Severity.PROBLEM, cause, fix)


def unexplained_failure(machine: Machine, backend: Installation) -> Iterator[Finding]:
    name, errors = backend.name, backend.errors
    fix = f"reinstall it in a fresh environment with {gpu_build(machine, backend)}"
    if backend.trial:
        yield from failed_trial(name, backend.trial)
    elif "import" in errors:
        cause = f"{name} cannot be imported: {quote(errors['import'])}"
        yield Finding("import-failed", Severity.PROBLEM, cause, fix)
    elif machine.gpu and not backend.gpus:
        cause = f"{name} is a GPU build but sees no GPU: {quote(why_no_gpu(backend))}"
        yield Finding("sees-no-gpu", Severity.PROBLEM, cause, fix)
    elif machine.gpu and "start" in errors:
        cause = f"{name} cannot start cuDNN: {quote(errors['start'])}"
        yield Finding("start-failed", Severity.PROBLEM, cause, fix)


def why_no_gpu(backend: Installation) -> str:
    """JAX logs why its plugin failed, and then raises only that the plugin is missing."""
    logged = re.findall(r"^\w*Error: .+", backend.log, re.MULTILINE)[-1:]
    reasons = [*logged, *backend.errors.values()] or backend.log.splitlines()[-2:]
    return "; ".join(reasons) or "it gave no reason"


def failed_trial(name: str, trial: Trial) -> Iterator[Finding]:
    rerun = f"cudnn-conformance run --device gpu --backend {name}"
    failures = [result for result in trial.results.values() if result.failed]
    for result in failures:
        cause = f"{result.verdict} in {name} on {result.case}: {quote(result.reason or '')}"
        fix = f"try another cuDNN release; `{rerun} --case {result.case}` shows the details"
        yield Finding("case-failed", Severity.PROBLEM, cause, fix)
    if trial.stopped:
        cause = f"The cases did not all run in {name}: {quote(trial.stopped)}"
        fix = f"start from the full error, which `{rerun} --tier smoke` shows"
        yield Finding("run-stopped", Severity.PROBLEM, cause, fix)
    elif not failures and not trial.proves_cudnn:
        conv = trial.results["conv"]
        cause = f"{name} ran no convolution through cuDNN: {quote(conv.reason or conv.verdict)}"
        fix = f"undo what switches cuDNN off; `{rerun} --case {conv.case}` records its calls"
        yield Finding("cudnn-unused", Severity.PROBLEM, cause, fix)


def gpu_build(machine: Machine, backend: Installation) -> str:
    cuda = 12 if major(backend.built_for_cuda or machine.driver_cuda or "13") <= 12 else 13
    return GPU_BUILDS[backend.name].format(cuda=cuda, index={12: "cu126", 13: "cu130"}[cuda])
