import gc
import os
import signal

import pytest
from threadpoolctl import threadpool_limits

from cudnn_conformance.host import cache
from cudnn_conformance.host.allocator import reuse_freed_memory
from tests.runs import DIRECT, DIRECT_CONV, Suites
from tests.skips import (  # noqa: F401 (pytest finds them here)
    pytest_addoption,
    pytest_make_collect_report,
    pytest_runtest_makereport,
    pytest_runtest_setup,
)


@pytest.fixture
def suites(tmp_path):
    return Suites(tmp_path)


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the runs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ[cache.VARIABLE] = cache.OFF
    reuse_freed_memory()
    threadpool_limits(1)  # idle BLAS threads spin, on the cores of other tests


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks bring a million lasting objects, which the collector would walk and walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def direct(suites):
    """Runs the real direct backend, on stand-ins for CuPy and cuDNN."""

    def run(*options, cases=(DIRECT_CONV,), faults=None):
        return suites(*DIRECT, *options, cases=cases, faults=faults, gpu=True)

    return run
