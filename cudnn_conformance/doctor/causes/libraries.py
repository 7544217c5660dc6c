"""Causes that lie in which cuDNN a framework loads."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...libcudnn.status import status_name
from ..facts import Installation, Machine
from ..findings import Finding, Severity, quote
from .host import reinstall

TESTED_MAJOR = 9


def wrong_version(machine: Machine, backend: Installation) -> Iterator[Finding]:
    loaded, built = backend.cudnn_version, backend.built_for_cudnn
    if loaded is None:
        return
    loads = f"{backend.name} loads cuDNN {loaded} from {backend.cudnn_path}"
    if built and release(loaded) < release(built):
        wanted = f"{wheel_name(backend)}>={built},<{major(built) + 1}"
        wheel_suits = machine.wheels and release(machine.wheels[0].version) >= release(built)
        fix = (wheel_suits and restore_wheel(machine, backend)) or f"`pip install '{wanted}'`"
        cause = f"{loads}, which is older than the {built} that it was built for"
        yield Finding("old-cudnn", Severity.PROBLEM, cause, fix)
    elif major(loaded) != TESTED_MAJOR:
        cause = f"{loads}, and only cuDNN {TESTED_MAJOR} can be tested"
        fix = f"install a release of {backend.name} that is built for cuDNN {TESTED_MAJOR}"
        yield Finding("untested-cudnn", Severity.PROBLEM, cause, fix)


def mixed_versions(machine: Machine, backend: Installation) -> Iterator[Finding]:
    """Files of two installations are often mapped in a sound process; only the checks tell."""
    symptoms = [
        f"cudnn{name.title()}VersionCheck returns {status_name(status)}"
        for name, status in backend.version_checks.items()
        if status
    ]
    errors = (backend.errors.get(step) for step in ("library", "sub_libraries"))
    symptoms += [quote(error) for error in errors if error]
    if not symptoms or backend.cudnn_path is None:
        return
    folders = dict.fromkeys(str(Path(path).parent) for path in backend.mapped)
    cause = (
        f"cuDNN's sub-libraries, from {' and '.join(folders)}, "
        f"are of mixed versions or incomplete: {'; '.join(symptoms)}"
    )
    fix = restore_wheel(machine, backend) or "keep one whole cuDNN on the library path"
    yield Finding("mixed-versions", Severity.PROBLEM, cause, fix)


def wrong_cuda_family(backend: Installation) -> Iterator[Finding]:
    theirs, ours = backend.cudnn_cuda, backend.built_for_cuda
    if theirs and ours and major(theirs) != major(ours):
        cause = f"{backend.name} was built for CUDA {ours}, and its cuDNN for CUDA {theirs}"
        fix = f"give it an environment whose only cuDNN is {wheel_name(backend)}"
        yield Finding("wrong-cuda-family", Severity.PROBLEM, cause, fix)


def shadowed_wheel(machine: Machine, backend: Installation) -> Iterator[Finding]:
    if backend.cudnn_path and is_shadowed(machine, folder := Path(backend.cudnn_path).parent):
        wheel = machine.wheels[0]
        cause = (
            f"cuDNN {backend.cudnn_version or 'of an unknown version'} in {folder} "
            f"shadows the wheel {wheel.name} {wheel.version}"
        )
        yield Finding("shadowed-wheel", Severity.WARNING, cause, unshadow(machine, [folder]))


def is_shadowed(machine: Machine, folder: Path) -> bool:
    return bool(machine.wheels) and all(Path(wheel.folder) != folder for wheel in machine.wheels)


def restore_wheel(machine: Machine, backend: Installation) -> str | None:
    """How to get the wheel's files and no others."""
    folders = dict.fromkeys(Path(path).parent for path in backend.mapped)
    if strangers := [folder for folder in folders if is_shadowed(machine, folder)]:
        return unshadow(machine, strangers)
    return reinstall(machine.wheels[0]) if machine.wheels else None


def unshadow(machine: Machine, folders: list[Path]) -> str:
    steps = [f"take {f} out of LD_LIBRARY_PATH" for f in folders if str(f) in machine.library_path]
    if "libcudnn" in machine.variables.get("LD_PRELOAD", ""):
        steps.insert(0, "take libcudnn out of LD_PRELOAD")
    strangers = " and ".join(map(str, folders))
    return " and ".join(steps) or (
        f"put {machine.wheels[0].folder} first in LD_LIBRARY_PATH, "
        f"or uninstall the cuDNN in {strangers}"
    )


def wheel_name(backend: Installation) -> str:
    return f"nvidia-cudnn-cu{major(backend.built_for_cuda or backend.cudnn_cuda or '13')}"


def release(version: str) -> tuple[int, ...]:
    """Major and minor, which decide compatibility."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def major(version: str) -> int:
    return release(version)[0]
