"""The cupy backend, but a case with a batch of 3 first runs a kernel that traps.

Loaded with -p, this module puts itself in that backend's place.
"""

from dataclasses import replace
from importlib import import_module

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.backends.common import file_for
from tests.standins.files import serve_as

serve_as(__name__, ["conv"])
REAL = BACKENDS["cupy"].module


def pytest_configure():
    BACKENDS["cupy"] = replace(BACKENDS["cupy"], module=__name__)


def start(settings):
    return import_module(REAL).start(settings)


def run(case, inputs):
    passes = file_for(REAL, case).run(case, inputs)
    if case.n == 3:
        source = 'extern "C" __global__ void trap() { __trap(); }'
        import_module("cupy").RawKernel(source, "trap")((1,), (1,), ())
    return passes
