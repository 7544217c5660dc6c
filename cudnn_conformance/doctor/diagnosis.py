"""From facts to findings. Nothing here looks at the machine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .causes import frameworks, host, libraries
from .facts import Installation, Machine
from .findings import Finding, Severity
from .variables import changed_numerics


def diagnose(machine: Machine, backends: Sequence[Installation]) -> list[Finding]:
    findings = [
        *host.no_gpu(machine),
        *host.damaged_wheels(machine),
        *(finding for backend in backends for finding in of_backend(machine, backend)),
        *changed_numerics(machine.variables, {backend.name for backend in backends}),
    ]
    return sorted(findings, key=lambda finding: finding.severity is not Severity.PROBLEM)


def of_backend(machine: Machine, backend: Installation) -> Iterator[Finding]:
    causes = [
        *frameworks.cpu_only_build(machine, backend),
        *frameworks.old_driver(machine, backend),
        *frameworks.missing_libraries(machine, backend),
        *libraries.wrong_version(machine, backend),
        *libraries.mixed_versions(machine, backend),
        *libraries.wrong_cuda_family(backend),
        *libraries.shadowed_wheel(machine, backend),
    ]
    if not any(finding.severity is Severity.PROBLEM for finding in causes):
        causes += frameworks.unexplained_failure(machine, backend)
    for finding in causes:
        # What looks fatal is not, once real cases have run through cuDNN.
        severity = Severity.WARNING if backend.works else finding.severity
        yield replace(finding, backend=backend.name, severity=severity)
