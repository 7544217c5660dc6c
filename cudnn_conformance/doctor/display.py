"""A checkup for people and for programs. No line is wrapped, so ids and paths can be copied."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

import typer

from ..host.terminal import printable
from .checkup import Checkup
from .facts import Installation, Machine
from .findings import Finding, Severity

FORMAT = 1
COLOURS = {Severity.PROBLEM: "red", Severity.WARNING: "yellow"}


def as_json(checkup: Checkup) -> str:
    machine = asdict(checkup.machine)
    del machine["wheel_libraries"], machine["library_path"]  # only there to word the fixes
    keys = {
        "format": FORMAT,
        "ok": checkup.ok,
        "machine": machine,
        "backends": {b.name: {"works": b.works, **asdict(b)} for b in checkup.backends},
        "findings": [asdict(finding) for finding in checkup.findings],
    }
    return json.dumps(keys, indent=2)


def as_text(checkup: Checkup) -> str:
    paragraphs = [
        machine_lines(checkup.machine),
        *map(backend_lines, checkup.backends),
        *(finding_lines(*group) for group in shared(checkup.findings).items()),
        [conclusion(checkup)],
    ]
    return "\n\n".join(map("\n".join, paragraphs))


def row(label: str, text: str) -> str:
    return printable(f"  {label:<15}{text}")


def machine_lines(machine: Machine) -> Iterator[str]:
    yield typer.style("Machine", bold=True)
    if gpu := machine.gpu:
        card = f"card {gpu.index}, compute capability {gpu.capability}"
        yield row("GPU", f"{gpu.model} ({card}, {gpu.memory_bytes / 2**30:.0f} GiB)")
        yield row("driver", f"{gpu.driver}, for CUDA up to {machine.driver_cuda or 'unknown'}")
    else:
        yield row("GPU", f"none ({machine.why_no_gpu})")
    for wheel in machine.wheels:
        yield row("cuDNN wheel", f"{wheel.name} {wheel.version} in {wheel.folder}")


def backend_lines(backend: Installation) -> Iterator[str]:
    title = typer.style(printable(f"{backend.name} {backend.version or ''}".strip()), bold=True)
    yield f"{title}: cuDNN {'works' if backend.works else 'does NOT work'}"
    yield row("built for", build_text(backend))
    loaded = f"cuDNN {backend.cudnn_version or 'of an unknown version'} from {backend.cudnn_path}"
    yield row("loads", loaded if backend.cudnn_path else "no cuDNN")
    if backend.trial is None:
        yield row("cases", "not run")
    else:
        for op, result in backend.trial.results.items():
            yield row(op, f"{result.verdict:<13}{result.case}")


def build_text(backend: Installation) -> str:
    if backend.gpu_build is False:
        return "the CPU only"
    versions = {"CUDA": backend.built_for_cuda, "cuDNN": backend.built_for_cudnn}
    return ", ".join(f"{name} {value}" for name, value in versions.items() if value) or "unknown"


def shared(findings: list[Finding]) -> dict[Finding, list[str]]:
    """Each finding once, with the backends that it holds for."""
    backends: dict[Finding, list[str]] = {}
    for finding in findings:
        names = backends.setdefault(replace(finding, backend=None), [])
        names += filter(None, [finding.backend])
    return backends


def finding_lines(finding: Finding, backends: list[str]) -> Iterator[str]:
    label = typer.style(finding.severity.title(), fg=COLOURS[finding.severity], bold=True)
    where = f" ({', '.join(backends)})" if backends else ""
    yield f"{label}{where}: {printable(finding.cause)}."
    yield f"  Fix: {printable(finding.fix)}."


def conclusion(checkup: Checkup) -> str:
    if checkup.ok:
        return typer.style("cuDNN works in every installed backend.", fg="green", bold=True)
    broken = ", ".join(backend.name for backend in checkup.backends if not backend.works)
    text = f"cuDNN does NOT work in {broken}." if broken else "cuDNN was NOT tested."
    return typer.style(text, fg="red", bold=True)
