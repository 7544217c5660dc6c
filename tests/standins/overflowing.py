"""Loaded with -p: PyTorch, with one element of each 3-D convolution wrong, past the 2^31st."""

import sys
from dataclasses import replace
from importlib import import_module

from cudnn_conformance.backends import BACKENDS

__path__ = []  # as a backend, it is a package
PLANTED_AT = 2**31 + 123_456_789


def pytest_configure(config):
    BACKENDS["torch"] = replace(BACKENDS["torch"], module=__name__)


def start(settings):
    from torch.nn import functional

    from cudnn_conformance.backends import torch as backend

    def conv3d(*arguments, real=functional.conv3d):
        y = real(*arguments)
        y.data.view(-1)[PLANTED_AT] += 1
        return y

    functional.conv3d = conv3d
    sys.modules[f"{__name__}.conv"] = import_module(f"{backend.__name__}.conv")
    return backend.start(settings)
