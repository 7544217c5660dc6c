"""Which tests may be skipped: those marked `gpu` without one. CI lets no other skip pass."""

from functools import cache

import pytest

from cudnn_conformance.host.gpus import NoGpu, visible_gpu

OPTION = "--fail-on-skip"


def pytest_addoption(parser):
    parser.addoption(OPTION, action="store_true", help="only a missing GPU excuses a skip")


@cache
def why_no_gpu():
    try:
        visible_gpu()
    except NoGpu as error:
        return str(error)
    return None


def lacks_its_gpu(node):
    return node.get_closest_marker("gpu") and why_no_gpu()


def pytest_runtest_setup(item):
    if why := lacks_its_gpu(item):
        pytest.skip(f"needs a GPU: {why}")


def judged(report, node):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and node.config.getoption(OPTION) and not lacks_its_gpu(node):
        *_, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{OPTION} forbids this: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return judged((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return judged((yield), collector)
