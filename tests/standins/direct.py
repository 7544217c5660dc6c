"""The real cupy backend, on stand-ins for CuPy and cuDNN.

Loaded with -p, this module puts itself in that backend's place.
"""

import sys
from importlib import import_module

from cudnn_conformance.backends import BACKENDS
from cudnn_conformance.libcudnn import discovery
from tests.standins import cupy


def pytest_configure():
    from tests.standins.plugin import Installed

    BACKENDS["cupy"] = Installed("cupy", __name__, runs_on_cpu=False, is_direct=True)


def start(settings):
    install()
    return __getattr__("start")(settings)


def install():
    standin = import_module("tests.standins.cudnn").Standin()
    sys.modules["cupy"] = cupy
    discovery.load = discovery.loaded = lambda: standin
    discovery.path_of = lambda cudnn: "/pretend/libcudnn.so.9"


def __getattr__(name):
    if sys.modules.get("cupy") is not cupy:
        raise AttributeError(name)
    return getattr(import_module("cudnn_conformance.backends.cupy"), name)
