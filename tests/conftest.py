import signal

import pytest

from cudnn_conformance.host.gpus import NoGpu, visible_gpu
from tests.runs import Suites


@pytest.fixture
def suites(tmp_path):
    return Suites(tmp_path)


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the runs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            visible_gpu()
        except NoGpu as error:
            pytest.skip(f"needs a GPU: {error}")
