"""The pytest plugin. It stays idle unless the run includes the suites."""

from collections.abc import Generator
from typing import Any

import pytest

from ..host.terminal import printable
from .fleet import includes_suites, pytest_xdist_auto_num_workers, spread_over_every_gpu
from .options import pytest_addoption, read_options
from .recording import Recorder
from .scripting import Repro
from .session import SESSION, ConformanceSession
from .soaking import Soaker
from .tasks import Shrink
from .telling import Teller

__all__ = [
    "pytest_addoption",
    "pytest_cmdline_main",
    "pytest_configure",
    "pytest_xdist_auto_num_workers",
]

MARKER = "conformance(op, cases, reference) or conformance(checks): run these in each backend"


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    spread_over_every_gpu(config)
    try:
        return (yield)
    except pytest.UsageError as error:  # it may quote a file, or name one
        raise pytest.UsageError(*(printable(str(words)) for words in error.args)) from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER)
    if config.option.help or not includes_suites(config):
        return
    session = config.stash[SESSION] = ConformanceSession(config, read_options(config))
    config.pluginmanager.register(session, "conformance-session")
    if session.handed or config.option.collectonly:
        return
    if task := session.options.task:
        kind = {"shrink": Shrink, "repro": Repro}[task]
        config.pluginmanager.register(kind(session, task), "conformance-task")
        return
    recorder = Recorder(session)
    config.pluginmanager.register(recorder, "conformance-recorder")
    config.pluginmanager.register(Teller(recorder), "conformance-teller")
    if minutes := session.options.soak:
        config.pluginmanager.register(Soaker(session, recorder, minutes), "conformance-soaker")
