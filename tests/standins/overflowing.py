"""Loaded with -p: PyTorch, with one element of each 3-D convolution wrong, past the 2^31st."""

from dataclasses import replace

from cudnn_conformance.backends import BACKENDS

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
    globals()["conv"] = backend.conv
    return backend.start(settings)
